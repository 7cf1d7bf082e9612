"""A forked child has none of its parent's other threads, so it must need nothing that they hold."""

import os
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any


def at_fork(**handlers: Callable[[], object]) -> None:
    """`os.register_at_fork`, where there are forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**handlers)


def _finish_imports() -> None:
    """NumPy imports these on first use, and a child would wait for ever on a half-done one."""
    for name in ("numpy.ma", "numpy.random"):
        import_module(name)


at_fork(before=_finish_imports)


class ProcessLock:
    """A lock that is free in a forked child, and in a pickled copy."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ProcessLock, ()

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *error: object) -> None:
        self._locks[os.getpid()].release()
