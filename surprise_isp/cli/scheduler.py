"""The --scheduler option."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import click

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."
)


def connect(address: str | None) -> AbstractContextManager[Any]:
    """A Dask client, or None without an address."""
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError('--scheduler needs Dask: install the "dask" extra.') from error
    client: AbstractContextManager[Any] = Client(address, set_as_default=False)
    return client
