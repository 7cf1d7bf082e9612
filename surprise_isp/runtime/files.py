"""Writing that a crash or a full disk cannot leave half done."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

StrPath = str | os.PathLike[str]


def destination(path: StrPath) -> Path:
    """The real path behind any links, in a folder that exists."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    return target


def _unfinished(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.unfinished")


@contextmanager
def replacing(path: StrPath) -> Iterator[IO[bytes]]:
    """A new file, which takes the path only once it is complete and on disk."""
    target = destination(path)
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    unfinished = _unfinished(target)
    try:
        with unfinished.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, unfinished)
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


@contextmanager
def new_folder(path: StrPath) -> Iterator[Path]:
    """A folder to fill, which takes the path only once it is complete."""
    target = destination(path)
    if target.exists():
        raise FileExistsError(f"{path} exists already; remove it or choose another name.")
    unfinished = _unfinished(target)
    unfinished.mkdir()
    try:
        yield unfinished
        unfinished.rename(target)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
