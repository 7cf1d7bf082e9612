"""Writing that a crash or a full disk cannot leave half done."""

import glob
import os
import secrets
import shutil
import signal
import socket
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

import psutil

StrPath = str | os.PathLike[str]


def destination(path: StrPath) -> Path:
    """The real path behind any links, in a folder that exists."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    return target


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


@contextmanager
def _unfinished(target: Path) -> Iterator[Path]:
    """A name to write under, of which nothing is left afterwards.

    What a killed process left is removed first. The name says whose it was, so that the file of a
    writer that is still at work is safe.
    """
    prefix = f".{target.name[:40]}.{zlib.crc32(socket.gethostname().encode()):08x}-"
    for other in target.parent.glob(f"{glob.escape(prefix)}*.unfinished"):
        owner = other.name.removeprefix(prefix).partition("-")[0]
        if owner.isdecimal() and len(owner) < 10 and not psutil.pid_exists(int(owner)):
            _remove(other)
    path = target.with_name(f"{prefix}{os.getpid()}-{secrets.token_hex(4)}.unfinished")
    try:
        with _before_termination(partial(_remove, path)):
            yield path
    finally:
        _remove(path)


@contextmanager
def _before_termination(clean_up: Callable[[], None]) -> Iterator[None]:
    """SIGTERM ends Python without running `finally`. A program's own handler is left alone."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
    ):
        yield
        return

    def terminate(*_: object) -> None:
        clean_up()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        # Process 1 of a container survives that, and would write on to a file that is gone.
        os._exit(128 + signal.SIGTERM)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def locked(path: StrPath) -> AbstractContextManager[object]:
    """Keeps other processes from reading and rewriting the file at the same time."""
    from filelock import FileLock

    target = destination(path)
    return FileLock(target.with_name(f".{target.name[:200]}.lock"))


@contextmanager
def replacing(path: StrPath) -> Iterator[IO[bytes]]:
    """A new file, which takes the path only once it is complete and on disk."""
    target = destination(path)
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    with _unfinished(target) as unfinished:
        with unfinished.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, unfinished)
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)


@contextmanager
def new_folder(path: StrPath) -> Iterator[Path]:
    """A folder to fill, which takes the path only once it is complete."""
    target = destination(path)
    if target.exists():
        raise FileExistsError(f"{path} exists already; remove it or choose another name.")
    with _unfinished(target) as unfinished:
        unfinished.mkdir()
        yield unfinished
        unfinished.rename(target)
