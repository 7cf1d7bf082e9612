"""An Excel sheet, as the CSV that Excel would save it as, but with every digit."""

import csv
import io
from typing import IO, Any

from ..runtime.checks import one_of


def _holds_a_table(sheet: Any) -> bool:
    """Whether it has more than a column of remarks."""
    rows = sheet.iter_rows(max_row=100, values_only=True)
    return any(len(row) - row.count(None) > 1 for row in rows)


def sheet_as_csv(file: IO[bytes], name: str | None) -> io.BytesIO:
    try:
        import openpyxl
    except ImportError as error:
        raise ImportError('Reading .xlsx needs pip install "surprise-isp[xlsx]".') from error
    text = io.StringIO()
    try:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book.worksheets:
            # Some programs write a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
        tables = [sheet.title for sheet in book.worksheets if _holds_a_table(sheet)]
        if name is None and len(tables) > 1:
            raise ValueError(f"it has the sheets {tables}. Choose one with sheet= (--sheet).")
        if name is not None:
            tables = [one_of("sheet", name, [sheet.title for sheet in book.worksheets])]
        if book.worksheets:
            chosen = book[tables[0]] if tables else book.worksheets[0]
            rows = list(chosen.iter_rows(values_only=True))
            width = max(map(len, rows), default=0)
            csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    except (LookupError, SyntaxError, TypeError) as error:
        raise ValueError(f"the workbook is damaged: {error}") from error
    return io.BytesIO(text.getvalue().encode("utf-8-sig"))
