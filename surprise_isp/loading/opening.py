"""Tells the kinds of source apart. A file's kind comes from its first bytes, not from its name."""

import gzip
import os
import zlib
from pathlib import Path
from typing import Any

from ..runtime.memory import require_memory
from .columns import ColumnRequest
from .frames import read_frame, read_parquet
from .source import Source
from .text import read_text, to_utf8

# The bytes, their decoded copies and the parsed columns exist side by side.
_BYTES_PER_TEXT_BYTE = 4
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(
    source: Any, wanted: ColumnRequest, encoding: str | None = None, sep: str | None = None
) -> Source:
    if not isinstance(source, str | os.PathLike):
        return read_frame(source, wanted)
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            magic = file.peek(4)[:4]
            if magic == b"PAR1":
                return read_parquet(path, wanted)
            if magic in _WORKBOOKS:
                raise ValueError("a workbook or a zip archive. Save it as CSV, or unzip it.")
            require_memory(_BYTES_PER_TEXT_BYTE * path.stat().st_size, f"Reading {path}")
            stream = gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file
            text, notes = to_utf8(stream.read(), encoding)
        opened = read_text(text, str(path), wanted, sep)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise ValueError(f"{path}{joint}{error}") from error
    opened.notes += notes
    return opened
