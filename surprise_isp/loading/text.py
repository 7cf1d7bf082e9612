"""Delimited text. pyarrow parses regular files, and the csv module those with uneven rows."""

import csv
import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from .columns import ColumnRequest
from .layout import Layout, find_layout
from .source import Source
from .values import NUMBER

# What Excel saves in Western locales. One-byte encodings are too alike to tell apart by a few ids.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_RUN_ON = re.compile(r"[ \t,;|]\d")
_LINE_END = re.compile(rb"\r\n?|\n")


def to_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text, and a note if its encoding was a guess."""
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff").encode(), []
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"cannot be read as {encoding}: {error}.") from error
    # Ids are not prose, so no reading is too messy, and of those that work the earliest is best.
    matches = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise ValueError("not text in a usual encoding. Name it with encoding= (--encoding).")
    note = "Read as Windows-1252; if names look wrong, give encoding= (--encoding)."
    return str(match).encode(), [note] if match.encoding == "cp1252" else []


def read_text(text: bytes, name: str, wanted: ColumnRequest, sep: str | None) -> Source:
    layout = find_layout(text, wanted, sep)
    start = 0
    for _ in range(layout.first_line - 1):
        line_end = _LINE_END.search(text, start)
        start = line_end.end() if line_end else len(text)
    body = layout.dialect.prepare(text[start:])
    columns = _parse_even(body, layout) or _parse_uneven(body, layout)

    def locate(row: int) -> str:
        line, _, _ = next(islice(layout.dialect.records(body), row, None))
        return f"{name}, line {line + layout.first_line - 1}"

    return Source({role: partial(columns.pop, role) for role in columns}, locate, layout.notes)


def _parse_even(body: bytes, layout: Layout) -> dict[str, pa.ChunkedArray] | None:
    dialect = layout.dialect
    quoted = b'"' in body
    if quoted and (
        dialect.delimiter != dialect.separator or f'{dialect.delimiter} "'.encode() in body
    ):
        return None
    role_at = {place: role for role, place in layout.places.items()}
    coded = pa.dictionary(pa.int32(), pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(
                column_names=[role_at.get(place, str(place)) for place in range(layout.width)]
            ),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types={
                    r: pa.string() if r in ("timestamp", "clock") else coded for r in layout.places
                },
                include_columns=list(layout.places),
                check_utf8=False,
            ),
            # Arrow's own pool would hold on to the parser's buffers.
            memory_pool=pa.system_memory_pool(),
        )
    except pa.ArrowInvalid:
        return None
    # A quote that is left open swallows the lines after it.
    if quoted and table.num_rows != body.count(b"\n") + (not body.endswith(b"\n")):
        return None
    return {role: table[role] for role in layout.places}


def _parse_uneven(body: bytes, layout: Layout) -> dict[str, pa.ChunkedArray]:
    columns: dict[str, list[str]] = {role: [] for role in layout.places}
    for cells in _even_rows(body, layout):
        for role, place in layout.places.items():
            columns[role].append(layout.dialect.restore(cells[place]))
    return {role: pa.chunked_array([cells], pa.string()) for role, cells in columns.items()}


def _even_rows(body: bytes, layout: Layout) -> Iterator[list[str]]:
    """Pads or trims rows where no value can have moved to another column."""
    dialect, width = layout.dialect, layout.width
    last = max(layout.places.values())
    fewest = last if last == width - 1 and layout.places.get("rating") == last else last + 1
    for line, cells, lines in dialect.records(body):
        line += layout.first_line - 1
        spans_lines = len(lines) > 1 or cells[-1].endswith(("\n", "\r"))
        if spans_lines and _has_open_quote(lines, layout):
            raise ValueError(f"line {line}: a quote is left open in {lines[0]!r}.")
        if len(cells) != width:
            # A short row that ends in "181 4" has a mistyped separator, not an empty rating.
            too_short = len(cells) < fewest or (len(cells) <= last and _RUN_ON.search(cells[-1]))
            if "".join(cells if too_short else cells[width:]).strip():
                shown = dialect.restore(lines[0].strip())
                raise ValueError(
                    f"line {line}: expected {width} values, got {len(cells)}: {shown!r}."
                )
            cells += [""] * (width - len(cells))
        yield cells


def _has_open_quote(lines: list[str], layout: Layout) -> bool:
    """Whether a record of several lines is really rows that a stray quote has swallowed."""

    def is_row(line: str) -> bool:
        cells = line.split(layout.dialect.delimiter)
        rating = layout.places.get("rating")
        return len(cells) == layout.width and (
            rating is None or bool(NUMBER.fullmatch(cells[rating].strip()))
        )

    try:
        next(layout.dialect.reader(iter(lines), strict=True))
    except csv.Error:
        return True
    return sum(map(is_row, lines)) > 1
