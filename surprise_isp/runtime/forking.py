"""A forked child has none of its parent's other threads, so it must need nothing that they hold."""

import _imp
import logging  # noqa: F401 - its fork handler takes a lock that imports need, so must run after ours
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from traceback import walk_stack
from types import FrameType
from typing import Any

_PACKAGE = __name__.partition(".")[0]
# An import that takes longer than this may itself be waiting for the fork.
_PATIENCE_SECONDS = 30


def at_fork(**handlers: Callable[[], object]) -> None:
    """`os.register_at_fork`, where there are forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**handlers)


def _imports_for_us(innermost: FrameType) -> bool:
    """Whether that thread is inside an import that one of our calls set off, in any library."""
    is_importing = False
    for frame, _ in walk_stack(innermost):
        if is_importing and str(frame.f_globals.get("__name__")).partition(".")[0] == _PACKAGE:
            return True
        is_importing |= frame.f_code.co_filename == "<frozen importlib._bootstrap>"
    return False


def _finish_imports() -> None:
    """A child would wait for ever on the lock of a module that another thread was importing.

    This returns holding the interpreter's import lock, so that no other import can begin.
    """
    deadline, own = time.monotonic() + _PATIENCE_SECONDS, threading.get_ident()
    while True:
        _imp.acquire_lock()
        others = (frame for thread, frame in sys._current_frames().items() if thread != own)
        if time.monotonic() > deadline or not any(map(_imports_for_us, others)):
            return
        _imp.release_lock()
        time.sleep(0.005)


def _allow_imports() -> None:
    # Ctrl-C may have ended the wait for the lock.
    with suppress(RuntimeError):
        _imp.release_lock()


at_fork(before=_finish_imports, after_in_parent=_allow_imports, after_in_child=_allow_imports)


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
