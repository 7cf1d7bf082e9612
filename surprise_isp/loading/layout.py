"""Works out the separator, the header and the columns of delimited text from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from .columns import Wanted
from .values import NUMBER

# Where several fit equally, the earlier wins: commas and spaces also occur inside values.
_SEPARATORS = ("\t", "::", ";", "|", ",", " ")
_SAMPLE_BYTES, _SAMPLE_ROWS, _MOST_TITLE_ROWS = 2**20, 300, 30
_STAND_IN = "\x1f"
_BACKSLASH_QUOTE = re.compile(rb'\\"[^"\t,;:| \r\n]')
_TIME = re.compile(r"[1-9]\d{8,}(\.\d*)?|\d+[-/.]\d+[-/.]\d+([ T].*)?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    escape: str | None

    @property
    def delimiter(self) -> str:
        """Parsers take one byte, so a longer separator is replaced by a stand-in."""
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    def prepare(self, text: bytes) -> bytes:
        if self.separator == " ":
            return text.replace(b"\t", b" ")
        return text.replace(self.separator.encode(), self.delimiter.encode())

    def restore(self, cell: str) -> str:
        return cell.replace(self.delimiter, self.separator)

    def reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def records(self, prepared: bytes) -> Iterator[tuple[int, list[str], list[str]]]:
        """Each record that is not an empty line: its line number, its cells and its lines."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in io.TextIOWrapper(io.BytesIO(prepared), "utf-8", newline=""):
                taken.append(line)
                yield line

        number = 1
        try:
            for cells in self.reader(lines()):
                if cells:
                    yield number, cells, taken.copy()
                number += len(taken)
                taken.clear()
        except csv.Error as error:
            raise ValueError(f"line {number}: {error}. Is a quote left open?") from error


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    places: dict[str, int]
    width: int
    first_line: int
    n_title_lines: int


Row = tuple[int, list[str]]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _sample(text: bytes, dialect: Dialect) -> list[Row]:
    head = dialect.prepare(text[:_SAMPLE_BYTES].decode(errors="ignore").encode())
    stripped = (
        (line, [cell.strip() for cell in cells]) for line, cells, _ in dialect.records(head)
    )
    rows = list(islice((row for row in stripped if any(row[1])), _SAMPLE_ROWS))
    if dialect.separator == " ":
        return [(line, cells if cells[-1] else cells[:-1]) for line, cells in rows]
    return rows


def _fit(rows: list[Row], wanted: Wanted) -> tuple[bool, int]:
    """Whether a separator brings out a header, and how many rows it gives the same width."""
    widths = Counter(len(cells) for _, cells in rows if _filled(cells) >= len(wanted.roles))
    header = _header(rows, wanted)
    named = header is not None and len(rows[header][1]) in widths and widths.total() > 1
    return named and 2 * widths.total() > len(rows) - (header or 0), max(widths.values(), default=0)


def _header(rows: list[Row], wanted: Wanted) -> int | None:
    counts = [wanted.count_names(cells) for _, cells in rows[:_MOST_TITLE_ROWS]]
    return counts.index(max(counts)) if counts and max(counts) >= 2 else None


def find_layout(text: bytes, wanted: Wanted, sep: str | None) -> Layout:
    if not text or text.isspace():
        raise ValueError("the file is empty.")
    if text[:200].count(b"\0") > len(text[:200]) // 4:
        raise ValueError("it is not text, or its encoding needs naming: encoding= (--encoding).")
    escape = "\\" if _BACKSLASH_QUOTE.search(text) else None
    samples, failures = {}, []
    for dialect in (Dialect(each, escape) for each in ([sep] if sep else _SEPARATORS)):
        try:
            samples[dialect] = _sample(text, dialect)
        except ValueError as error:
            failures.append(error)
    fits = {dialect: _fit(rows, wanted) for dialect, rows in samples.items()}
    if not any(n_rows for _, n_rows in fits.values()):
        if failures:
            raise failures[0]
        first = text.lstrip()[:80].decode(errors="ignore").splitlines()[0]
        raise ValueError(
            f"found no rows with the columns {', '.join(wanted.roles)}; the file begins {first!r}. "
            "If they are there, name the separator with sep= (--sep)."
        )
    # Spaces split padded files and titles evenly too, so they must do clearly better.
    dialect = max(fits, key=lambda d: (fits[d][0], fits[d][1] / (1 + (d.separator == " "))))
    return _arrange(dialect, samples[dialect], wanted)


def _arrange(dialect: Dialect, rows: list[Row], wanted: Wanted) -> Layout:
    header = _header(rows, wanted)
    first = header
    if first is None:
        first = next((n for n, (_, cells) in enumerate(rows) if not _is_title(cells)), 0)
        cells = rows[first][1]
        may_be_names = "rating" in wanted.roles or wanted.count_names(cells)
        if may_be_names and not any(NUMBER.fullmatch(cell) for cell in cells) and all(cells[1:]):
            header = first
    line, cells = rows[first]
    if header is not None:
        places = wanted.by_name(cells, may_infer=dialect.separator != " ")
        return Layout(dialect, places, len(cells), line + 1, first)
    body = [cells for _, cells in rows[first:]]
    width = Counter(map(len, body)).most_common(1)[0][0]
    places = _by_position([cells for cells in body if len(cells) == width], wanted)
    return Layout(dialect, places, width, line, first)


def _is_title(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell]
    return words[0].startswith("#") or (len(words) == 1 and not NUMBER.fullmatch(words[0]))


def _by_position(body: list[list[str]], wanted: Wanted) -> dict[str, int]:
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    places = wanted.by_position(len(columns), next(p for p, cells in enumerate(columns) if cells))
    times = [p for p, cells in enumerate(columns) if cells and all(map(_TIME.fullmatch, cells))]
    if "rating" in places and wanted.chosen.get("rating") is None:
        extra = [p for p in range(places["rating"] + 1, len(columns)) if p not in times]
        if places["rating"] in times:
            raise wanted.unclear("There is no header, and the ratings look like times", body[0])
        if "user" not in places and any(columns[place] for place in extra):
            raise wanted.unclear("There is no header, and more columns than expected", body[0])
    spare_times = [place for place in times if place not in places.values()]
    if "timestamp" in wanted.optional and spare_times:
        places.setdefault("timestamp", spare_times[0])
    return places
