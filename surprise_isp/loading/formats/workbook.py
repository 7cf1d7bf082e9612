"""An Excel sheet, as the CSV that Excel would save it as, but with every digit."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from ...runtime.checks import one_of


def _holds_a_table(sheet: Any) -> bool:
    """Whether it has more than a column of remarks."""
    rows = sheet.iter_rows(max_row=100, values_only=True)
    return any(len(row) - row.count(None) > 1 for row in rows)


def sheet_as_csv(file: IO[bytes], name: str | None) -> io.BytesIO:
    try:
        import openpyxl
    except ImportError as error:
        raise ImportError('Reading .xlsx needs pip install "surprise-isp[xlsx]".') from error
    with _damage_named():
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            # Some programs write a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
        tables = [title for title, sheet in sheets.items() if _holds_a_table(sheet)]
    if name is None and len(tables) != 1:
        raise ValueError(
            f"it has the sheets {[*sheets]}. Choose one with a table: sheet= (--sheet)."
        )
    chosen = sheets[tables[0] if name is None else one_of("sheet", name, sheets)]
    with _damage_named():
        rows = list(chosen.iter_rows(values_only=True))
    text, width = io.StringIO(), max(map(len, rows), default=0)
    csv.writer(text).writerows([*map(_shown, row), *[None] * (width - len(row))] for row in rows)
    return io.BytesIO(text.getvalue().encode())


def _shown(cell: Any) -> Any:
    """A sheet has only floats, and some programs store the id 1 as 1.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (LookupError, RuntimeError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"the workbook is damaged: {error}") from error
