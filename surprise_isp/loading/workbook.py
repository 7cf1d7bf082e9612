"""An Excel sheet, as the CSV that Excel would save it as, but with every digit."""

import csv
import io
from typing import IO

from ..runtime.checks import one_of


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
        filled = [s.title for s in book.worksheets if any(map(any, s.iter_rows(values_only=True)))]
        if name is None and len(filled) > 1:
            raise ValueError(f"it has the sheets {filled}. Choose one with sheet= (--sheet).")
        if filled:
            chosen = book[filled[0] if name is None else one_of("sheet", name, filled)]
            rows = list(chosen.iter_rows(values_only=True))
            width = max(map(len, rows))
            csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    except (LookupError, SyntaxError, TypeError) as error:
        raise ValueError(f"the workbook is damaged: {error}") from error
    return io.BytesIO(text.getvalue().encode("utf-8-sig"))
