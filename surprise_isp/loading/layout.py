"""Works out the separator, the header and the columns of delimited text from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from .columns import ColumnRequest
from .dialect import Dialect
from .values import NUMBER

# Where several fit equally, the earlier wins: the later ones also occur inside values.
_SEPARATORS = ("\t", "::", ";", ",", "|", " ")
_SAMPLE_BYTES, _SAMPLE_ROWS, _MOST_TITLE_ROWS = 2**20, 300, 30
_BACKSLASH_QUOTE = re.compile(rb'\\"[^"\t,;:| \r\n]')
_TIME = re.compile(r"[1-9]\d{8,}(\.\d*)?|(19|20)\d\d[01]\d[0-3]\d|\d+[-/.]\d+[-/.]\d+([ T].*)?")

Cells = list[str]


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    places: dict[str, int]
    width: int
    first_line: int
    notes: list[str]


def find_layout(text: bytes, wanted: ColumnRequest, sep: str | None) -> Layout:
    if not text or text.isspace():
        raise ValueError("the file is empty.")
    if text[:200].count(b"\0") > len(text[:200]) // 4:
        raise ValueError("it is not text, or its encoding needs naming: encoding= (--encoding).")
    backslash_quotes = bool(_BACKSLASH_QUOTE.search(text))
    samples, failures = {}, []
    for dialect in (Dialect(each, backslash_quotes) for each in ([sep] if sep else _SEPARATORS)):
        try:
            samples[dialect] = _sample(text, dialect)
        except ValueError as error:
            failures.append(error)
    fits = {dialect: _fit(list(rows.values()), wanted) for dialect, rows in samples.items()}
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
    return _arrange(dialect, list(samples[dialect]), list(samples[dialect].values()), wanted)


def _sample(text: bytes, dialect: Dialect) -> dict[int, Cells]:
    """The first rows that are not blank, by line number."""
    head = dialect.prepare(text[:_SAMPLE_BYTES].decode(errors="ignore").encode())
    stripped = ((line, [c.strip() for c in cells]) for line, cells, _ in dialect.records(head))
    rows = dict(islice((row for row in stripped if any(row[1])), _SAMPLE_ROWS))
    if dialect.separator == " ":
        return {line: cells if cells[-1] else cells[:-1] for line, cells in rows.items()}
    return rows


def _fit(rows: list[Cells], wanted: ColumnRequest) -> tuple[bool, int]:
    """Whether a separator brings out a header, and how many rows it gives the same width."""
    widths = Counter(len(cells) for cells in rows if sum(map(bool, cells)) >= len(wanted.roles))
    header = _named_header(rows, wanted)
    named = header is not None and widths.total() > max(1, (len(rows) - header) / 2)
    return named, max(widths.values(), default=0)


def _usual_width(rows: list[Cells]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _named_header(rows: list[Cells], wanted: ColumnRequest) -> int | None:
    """The row with the most names that we know, unless data comes before it."""
    counts = [wanted.count_names(cells) for cells in rows[:_MOST_TITLE_ROWS]]
    named = [place for place, count in enumerate(counts) if count >= 2]
    if not named:
        return None
    width = _usual_width(rows)
    header = max(named, key=lambda place: (len(rows[place]) == width, counts[place]))
    if any(len(c) == width > 2 and all(c) and _has_number(c[2:]) for c in rows[:header]):
        return None
    return header


def _has_number(cells: Cells) -> bool:
    return any(map(NUMBER.fullmatch, cells))


def _stands_out(cells: Cells, below: list[Cells]) -> bool:
    """Whether the row starts with words where every row below it has numbers."""
    numbers = (len(row) > 1 and all(map(NUMBER.fullmatch, row[:2])) for row in below)
    return bool(below) and not _has_number(cells[:2]) and all(numbers)


def _is_title(cells: Cells, below: list[Cells], spaced: bool) -> bool:
    words = [cell for cell in cells if cell]
    if re.match(r"#([# ]|$)", words[0]) or (spaced and _stands_out(cells, below)):
        return True
    return len(words) == 1 and not re.fullmatch(r"[\d\W]+", words[0])


def _arrange(
    dialect: Dialect, lines: list[int], rows: list[Cells], wanted: ColumnRequest
) -> Layout:
    spaced = dialect.separator == " "
    first = header = _named_header(rows, wanted)
    if first is None:
        titles = (_is_title(cells, rows[n + 1 :], spaced) for n, cells in enumerate(rows))
        first = next((n for n, is_title in enumerate(titles) if not is_title), 0)
        cells = rows[first]
        if "rating" in wanted.roles:
            header = None if _has_number(cells) or len(cells) < 2 or not all(cells[1:]) else first
        elif _stands_out(cells, rows[first + 1 :]) or "id" in map(str.lower, cells):
            header = first
    notes = []
    if first:
        quoted = dialect.separator.join(filter(None, rows[0]))[:60]
        notes.append(f"Skipped {first} title line(s) above the table, from {quoted!r} on.")
    if header is not None:
        names = rows[header][1:] if spaced and rows[header][0] == "#" else rows[header]
        return Layout(dialect, wanted.by_name(names, notes), len(names), lines[header] + 1, notes)
    width = _usual_width(rows[first:])
    if spaced and "title" in wanted.roles and width > 2:
        raise ValueError("the titles have spaces, so separate them with a comma or a tab.")
    body = [cells for cells in rows[first:] if len(cells) == width]
    return Layout(dialect, _by_position(body, wanted, notes), width, lines[first], notes)


def _counts_up(cells: Cells) -> bool:
    return len(cells) > 2 and any(
        cells == [str(n + start) for n in range(len(cells))] for start in (0, 1)
    )


def _by_position(body: list[Cells], wanted: ColumnRequest, notes: list[str]) -> dict[str, int]:
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    filled = [place for place, cells in enumerate(columns) if cells]
    places = wanted.by_position(len(columns), filled[0])
    times = [place for place in filled if all(map(_TIME.fullmatch, columns[place]))]
    # A column that never changes holds nothing that could be the ratings or the ids.
    varied = [place for place in filled if len(body) < 3 or len(set(columns[place])) > 1]
    spare = [place for place in {*varied, *times} if place not in places.values()]
    if "timestamp" in wanted.optional and set(spare) & set(times):
        places.setdefault("timestamp", min(set(spare) & set(times)))
    if "title" in places:
        worded = (p for p in filled[1:] if not all(map(NUMBER.fullmatch, columns[p])))
        return places | {"title": next(worded, places["title"])}
    if any(wanted.chosen.get(role) is not None for role in wanted.roles):
        return places

    if places.get("rating") in times:
        raise wanted.unclear("There is no header, and the ratings look like times", body[0])
    if set(spare) - set(times):
        if "user" not in places:
            raise wanted.unclear("There is no header, and more columns than expected", body[0])
        if _counts_up(columns[filled[0]]):
            raise wanted.unclear(
                "There is no header, and the first column may number the rows", body[0]
            )
        notes.append(
            f"There is no header, so the first columns were read as {', '.join(wanted.roles)}."
        )
    if body[0] == [str(place) for place in range(len(columns))]:
        notes.append(
            f"The first row, {','.join(body[0])}, was read as data; delete it if it is a header."
        )
    return places
