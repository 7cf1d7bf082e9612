"""Work on a Dask cluster. Inputs also stay on the scheduler, so a lost worker costs only time."""

import pickle
import secrets
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

_T = TypeVar("_T")


def upload(client: Any, value: object) -> Any:
    """A future of the value that, unlike a scattered one, outlives the worker that holds it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), pure=False)


def _with_shared(function: Callable[[Any, Any], _T], name: str, task: object) -> _T:
    from distributed import get_worker

    plugin: Any = get_worker().plugins[name]
    return function(plugin.value, task)


def map_with_shared(
    client: Any, function: Callable[[Any, Any], _T], shared: object, tasks: Iterable[object]
) -> Iterator[_T]:
    """`function(shared, task)` for each task, in order. Each worker receives `shared` once."""
    from distributed import WorkerPlugin

    class Shared(WorkerPlugin):
        value: object

    plugin, name = Shared(), f"surprise-isp-{secrets.token_hex(8)}"
    plugin.value = shared
    client.register_plugin(plugin, name=name)
    pending: deque[Any] = deque()
    try:
        for task in tasks:
            pending.append(client.submit(_with_shared, function, name, task, pure=False))
            # Finished results wait on the workers, so only so many run ahead of the reader.
            if len(pending) > 4 * n_slots(client):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if client.status == "running":
            client.cancel(list(pending))
            client.unregister_worker_plugin(name)


def n_slots(client: Any) -> int:
    """How many tasks the cluster can run at once."""
    return max(1, sum(client.nthreads().values()))
