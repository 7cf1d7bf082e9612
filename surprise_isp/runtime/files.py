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
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO

import psutil

StrPath = str | os.PathLike[str]

# By process and path. `save` takes again a lock that its caller holds.
_thread_locks: dict[tuple[int, Path], threading.RLock] = {}
_held: set[tuple[int, Path]] = set()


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


def lock_file(target: Path) -> Path:
    return target.with_name(f".{target.name[:200]}.lock")


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """A `with` block in which no other thread or process writes that model file.

    It is the lock that `surprise-isp update` takes. Hold it from `load` to `save`, and other
    writers wait instead of making `save` fail. Readers never wait.
    """
    key = os.getpid(), destination(path)
    with thread_lock(path):
        if key in _held:
            yield
            return
        with _process_lock(lock_file(key[1])):
            _held.add(key)
            try:
                yield
            finally:
                _held.remove(key)


def thread_lock(path: StrPath) -> threading.RLock:
    """Has this process's writers of a path take turns. It comes before the lock file's lock."""
    return _thread_locks.setdefault((os.getpid(), destination(path)), threading.RLock())


@contextmanager
def _process_lock(file: Path) -> Iterator[None]:
    """Whoever may replace the model must be able to lock it, whichever user made the lock file."""
    if os.name != "posix" or not file.exists() or os.access(file, os.W_OK):
        from filelock import FileLock

        with FileLock(file, mode=0o666):
            yield
        return
    import fcntl

    # filelock opens it for writing, but its flock needs only a descriptor.
    with file.open("rb") as readable:
        fcntl.flock(readable, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(readable, fcntl.LOCK_UN)


def _copy_owner_and_mode(source: Path, copy: Path) -> None:
    """Only root may give a file away, but a member of its group may keep that."""
    if hasattr(os, "chown"):
        status = source.stat()
        for owner in (-1, status.st_uid):
            with suppress(OSError):
                os.chown(copy, owner, status.st_gid)
    shutil.copymode(source, copy)


def _sync_folder(folder: Path) -> None:
    """A rename survives a power cut only once its folder is on disk. Not every system can tell."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(
    path: StrPath, guard: AbstractContextManager[object] | None = None
) -> Iterator[IO[bytes]]:
    """A new file, which takes the path only once it is complete and on disk, and within `guard`."""
    target = destination(path)
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    with _unfinished(target) as unfinished:
        with unfinished.open("x+b") as file:
            if target.exists():
                _copy_owner_and_mode(target, unfinished)
            yield file
            file.flush()
            os.fsync(file.fileno())
        with guard or nullcontext():
            unfinished.replace(target)
    _sync_folder(target.parent)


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
    _sync_folder(target.parent)
