"""Tells the kinds of source apart. A file's kind comes from its first bytes, not from its name."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ..read_options import ReadOptions
from ..table import Roles, Source, Table, empty_table, in_part, joined
from .blocks import TextBlocks
from .columnar import open_feather, open_parquet
from .delimited import open_text
from .frames import open_columns, open_frame
from .unsupported import refuse_other_archives, refuse_other_formats

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
_NO_TABLE = re.compile(r"[._]|(readme|licen[cs]e)\b", re.I)
_START_BYTES, _MOST_LAYERS = 512, 3


class _Peeked(io.RawIOBase):
    """Any stream, with its first bytes read and then put back. Closing leaves the stream open."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.start = stream, b""
        while more := stream.read(_START_BYTES - len(self.start)):
            self.start += more
        self._unread = self.start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            return int(self._stream.readinto(buffer))  # type: ignore[attr-defined]
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Puts the source's name before an error that lacks it."""
    try:
        yield
    except pa.ArrowMemoryError as error:
        raise MemoryError(
            f"Reading {name} failed, so it is too large or damaged: {error}"
        ) from error
    except (ValueError, pa.ArrowException, *_DAMAGE) as error:
        if str(error).startswith(name):
            raise
        joint = ", " if str(error).startswith("line ") else ": "
        damaged = "" if type(error) is ValueError else "it cannot be read, and may be damaged. "
        raise ValueError(f"{name}{joint}{damaged}{error}") from error


@contextmanager
def open_table(source: Any, wanted: ReadOptions) -> Iterator[Table]:
    """The table can be read once, while this is open."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            if path.is_dir():
                yield _open_folder(path, wanted)
                return
            name, source = str(path), stack.enter_context(path.open("rb"))
        elif hasattr(source, "tocoo"):
            yield _open_sparse(source.tocoo(), wanted)
            return
        elif hasattr(source, "readline"):
            name = source.name if isinstance(getattr(source, "name", 0), str) else "The file"
        else:
            table = open_frame(source, wanted)
            with _naming(table.name):
                yield table
            return
        with _naming(name):
            if isinstance(source.read(0), str):
                source, wanted = (
                    io.BytesIO(source.read().encode()),
                    replace(wanted, encoding="utf-8"),
                )
            yield _open_stream(name, source, wanted, stack)


def _open_sparse(matrix: Any, wanted: ReadOptions) -> Table:
    users, items = matrix.row, matrix.col
    if wanted.layout == "wide-by-item":
        users, items = items, users
    columns = {"user": users, "item": items, "rating": matrix.data}
    if wanted.without_ratings:
        filled = ~(np.isin(matrix.data, wanted.markers) | np.isnan(matrix.data))
        columns = {"user": users[filled], "item": items[filled]}
    return replace(open_columns("The matrix", columns), is_long=True)


def _open_stream(name: str, file: IO[bytes], wanted: ReadOptions, stack: ExitStack) -> Table:
    size = 0
    if file.seekable() and file.tell() == 0 and type(file) in (io.BufferedReader, io.BytesIO):
        size = file.seek(0, os.SEEK_END)
        file.seek(0)

    def whole() -> IO[bytes]:
        """Formats with an index at their end need to seek."""
        return file if size and layer is file else io.BytesIO(stream.read())

    layer = file
    for _ in range(_MOST_LAYERS):
        stream = io.BufferedReader(peeked := _Peeked(layer))
        start = peeked.start.removeprefix(b"\xef\xbb\xbf")
        if opener := next((f for m, f in _DECOMPRESSORS.items() if re.match(m, start)), None):
            layer = stack.enter_context(opener(stream))
        elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            archive = stack.enter_context(zipfile.ZipFile(packed := whole()))
            if "xl/workbook.xml" in archive.namelist():
                from .workbook import sheet_as_csv

                text = sheet_as_csv(packed, wanted.sheet)
                return _open_stream(name, text, replace(wanted, sep=",", encoding="utf-8"), stack)
            layer = stack.enter_context(_only_member(archive))
        elif start.startswith(b"PAR1"):
            return open_parquet(name, whole(), wanted)
        elif start.startswith(b"ARROW1"):
            return open_feather(name, whole(), wanted)
        else:
            refuse_other_formats(start)
            blocks = TextBlocks(name, stream, wanted.encoding, lambda: size and file.tell() / size)
            if not blocks.first.strip():
                return empty_table(name)
            if re.match(rb"""\s*\{\s*["']""", blocks.first):
                from .json_lines import open_json_lines

                return open_json_lines(blocks)
            return open_text(blocks, wanted)
    raise ValueError("it is an archive within an archive. Unpack it.")


def _is_table(path: PurePath) -> bool:
    """Leaves out what Spark, macOS and publishers put beside the data."""
    return not any(map(_NO_TABLE.match, path.parts))


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    refuse_other_archives(archive.namelist())
    members = [m for m in archive.infolist() if m.file_size and _is_table(PurePath(m.filename))]
    if len(members) != 1:
        names = [member.filename for member in members[:8]]
        raise ValueError(f"it holds {len(members)} files, {names}. Unzip it, and give one of them.")
    try:
        return archive.open(members[0])
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"it cannot be unzipped, and may be damaged or encrypted: {error}."
        ) from error


def _open_folder(folder: Path, wanted: ReadOptions) -> Table:
    """The parts of one table, in the order of their names, with part-2 before part-10."""
    paths = [p for p in folder.rglob("*") if p.is_file() and _is_table(p.relative_to(folder))]
    paths = [path for path in paths if path.stat().st_size]
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
    if not paths:
        raise ValueError(f"{folder}: the folder holds no table.")

    def unlike(other: Path) -> ValueError:
        return ValueError(
            f"{folder}: {paths[0].name} and {other.name} are not parts of one table. Give the "
            "ratings file itself."
        )

    if other := next((path for path in paths if path.suffix != paths[0].suffix), None):
        raise unlike(other)
    with open_table(paths[0], wanted) as first, open_table(paths[-1], wanted) as last:
        rows = first.rows
    # Before the columns are looked for in what may be a table of titles.
    if last.names != first.names:
        raise unlike(paths[-1])
    keys = sorted({part.partition("=")[0] for p in paths for part in p.parent.parts if "=" in part})
    if keys:
        first.notes.append(f"Columns that only the folders' names hold are not read: {keys}.")

    def read(roles: Roles) -> Source:
        sources = []
        for path in paths:
            with open_table(path, wanted) as part:
                if same := part.names == first.names:
                    sources.append(part.read(roles))
            if not same:
                raise unlike(path)
            first.notes += [note for note in part.notes if note not in first.notes]
        sizes = [len(source.columns[min(roles)]) for source in sources]

        def locate(row: int) -> str:
            part, place = in_part(sizes, row)
            return sources[part].locate(place)

        columns = {place: joined([s.columns.pop(place) for s in sources]) for place in roles}
        return Source(columns, locate, sources[0].shift_advice)

    return replace(first, name=str(folder), head=lambda: rows, read=read)
