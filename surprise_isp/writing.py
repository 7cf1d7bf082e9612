"""Writes batches of columns as CSV, JSON Lines or Parquet, atomically."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from .runtime import checks
from .runtime.files import StrPath, replacing

# Equally long lists by column name.
Columns = dict[str, list[Any]]

# What a spreadsheet would run. A plain negative number is not among them.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")


def _as_text(cells: list[Any]) -> list[Any]:
    risky = {cell for cell in set(cells) if isinstance(cell, str) and _FORMULA.match(cell)}
    return [f"'{cell}" if cell in risky else cell for cell in cells] if risky else cells


def _write_arrow(open_writer: Any, batches: Iterable[Columns], file: IO[bytes]) -> None:
    import pyarrow as pa

    with ExitStack() as stack:
        writer = None
        for columns in batches:
            try:
                table = pa.table(columns)
            except (pa.ArrowException, OverflowError) as error:
                raise ValueError(
                    f"Ids must all have one type, except in .jsonl: {error}"
                ) from error
            # An empty batch has no types to give the file.
            if table.num_rows:
                writer = writer or stack.enter_context(open_writer(file, table.schema))
                writer.write_table(table)
        if writer is None:
            open_writer(file, table.schema).close()


def _write_csv(batches: Iterable[Columns], file: IO[bytes]) -> None:
    from pyarrow.csv import CSVWriter

    def escaped() -> Iterator[Columns]:
        for columns in batches:
            yield {
                name: cells if cells and isinstance(cells[0], float) else _as_text(cells)
                for name, cells in columns.items()
            }

    _write_arrow(CSVWriter, escaped(), file)


def _write_parquet(batches: Iterable[Columns], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    _write_arrow(ParquetWriter, batches, file)


def _write_json_lines(batches: Iterable[Columns], file: IO[bytes]) -> None:
    for columns in batches:
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        file.write("".join(f"{json.dumps(row)}\n" for row in rows).encode())


WRITERS: dict[str, Callable[[Iterable[Columns], IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
}


def write_table(path: StrPath, batches: Iterable[Columns]) -> None:
    """The extension picks the format. There must be a batch, if only an empty one."""
    write = WRITERS[checks.one_of("output extension", Path(path).suffix.lower(), WRITERS)]
    with replacing(path) as file:
        write(batches, file)
