"""The container of a model file: a NumPy .npz whose zip comment holds a checksum of the rest."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import IO, Any

import numpy as np

from ..runtime.arrays import Arrays
from ..runtime.files import StrPath, destination, lock_file, locked, replacing
from ..runtime.memory import require_memory

_MARK = b"surprise_isp model, crc32 "
_CHECKSUM_SIZE = 8
_BYTES_PER_FILE_BYTE = 3


class ModelFileError(ValueError):
    """The file is not a whole, unaltered model that this version can read."""


def _checksum(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    checksum = 0
    for start in range(0, size, 2**20):
        checksum = zlib.crc32(file.read(min(2**20, size - start)), checksum)
    return b"%08x" % checksum


def write_archive(
    path: StrPath, settings: Mapping[str, Any], arrays: Arrays, last_seen: bytes | None = None
) -> bytes:
    """Returns the checksum. A file that is there must still have the one that was `last_seen`."""
    text = json.dumps(settings).encode()
    members: dict[str, Any] = {"settings": np.frombuffer(text, np.uint8), **arrays}
    with replacing(path, _unchanged(path, last_seen)) as file:
        np.savez(file, **members)
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = _MARK + bytes(_CHECKSUM_SIZE)
        checksum = _checksum(file, file.seek(-_CHECKSUM_SIZE, os.SEEK_END))
        file.seek(-_CHECKSUM_SIZE, os.SEEK_END)
        file.write(checksum)
    return checksum


@contextmanager
def _unchanged(path: StrPath, last_seen: bytes | None) -> Iterator[None]:
    """Holds the file's lock, so that no writer comes between the check and the rename."""
    target = destination(path)
    # A model that undoes nothing only has to wait, and only where somebody uses the lock.
    with locked(target) if last_seen or lock_file(target).exists() else nullcontext():
        if last_seen and target.exists():
            with target.open("rb") as file:
                if _ending(file)[1] not in (last_seen, None):
                    raise FileExistsError(
                        f"Another writer has changed {path} since this model read or wrote it, and "
                        "saving would undo that. Load it again and repeat your change, within "
                        "`with surprise_isp.locked(path):`, or save under another name."
                    )
        yield


def _ending(file: IO[bytes]) -> tuple[int, bytes | None]:
    """How many bytes the checksum covers, and the checksum; None if the file is not ours."""
    size = file.seek(0, os.SEEK_END) - _CHECKSUM_SIZE
    file.seek(max(0, size - len(_MARK)))
    return size, file.read() if file.read(len(_MARK)) == _MARK else None


def check_replaceable(path: StrPath) -> None:
    """A model may take the place of another model or of an empty file, and of nothing else."""
    target = destination(path)
    if target.is_file() and target.stat().st_size:
        with target.open("rb") as file:
            if _ending(file)[1] is None:
                raise FileExistsError(
                    f"{path} exists and is not a model file; remove it or choose another name."
                )


def read_archive(path: StrPath) -> tuple[dict[str, Any], Arrays, bytes]:
    """The settings and the arrays, whose contents the caller must still check; and the checksum."""
    with open(os.path.expanduser(path), "rb") as file:
        size, checksum = _ending(file)
        if checksum is None:
            raise ModelFileError(
                f"{path} is not a surprise_isp model file, or is truncated. "
                "A file from surprise.dump.dump opens with surprise.dump.load."
            )
        if checksum != _checksum(file, size):
            raise ModelFileError(f"{path} is damaged or was altered: its checksum does not match.")
        require_memory(_BYTES_PER_FILE_BYTE * size, f"Loading {path}")
        try:
            arrays = _members(file, size)
            settings = dict(json.loads(arrays.pop("settings").tobytes()))
        except Exception as error:
            # The checksum holds, so the file was crafted; zipfile and NumPy raise many types.
            raise ModelFileError(f"{path} is not a valid model file: {error!r}") from error
    return settings, arrays, checksum


def _members(file: IO[bytes], size: int) -> Arrays:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > size:
            raise ValueError("its members are larger than the file")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), False)
            for name in archive.namelist()
        }
