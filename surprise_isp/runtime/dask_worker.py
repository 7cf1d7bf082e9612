"""What Dask allows this process, found without importing it."""

import sys
from typing import Any


def current_worker() -> Any:
    """The Dask worker whose task this thread runs, or None."""
    get_worker = getattr(sys.modules.get("distributed"), "get_worker", None)
    try:
        return get_worker and get_worker()
    except ValueError:
        return None


def may_have_set(name: str, value: str) -> bool:
    """Whether Dask sets this variable for its workers. A local cluster leaves it in our process."""
    if "distributed.nanny" not in sys.modules:
        return False
    variables = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ", {})
    return str(variables.get(name)) == value
