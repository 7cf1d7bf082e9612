"""Writes batches of columns as CSV, JSON Lines or Parquet, atomically."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from ..runtime import checks
from ..runtime.files import StrPath, replacing

# Equally long lists by column name.
Columns = dict[str, list[Any]]

# What a spreadsheet would run. A plain negative number is not among them.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")


def without_guard(cell: str) -> str:
    """The text behind a cell of our CSV output."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _write_arrow(open_writer: Any, batches: Iterable[Columns], file: IO[bytes]) -> None:
    import pyarrow as pa

    def as_array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except OverflowError:
            # Hashed ids use all 64 bits.
            return pa.array(cells, pa.uint64())

    with ExitStack() as stack:
        writer, schema = None, None
        for columns in batches:
            try:
                table = pa.table({name: as_array(cells) for name, cells in columns.items()})
                table = table.cast(schema) if schema and table.num_rows else table
            except (pa.ArrowException, OverflowError) as error:
                raise ValueError(
                    f"Ids must all have one type, except in .jsonl: {error}"
                ) from error
            # An empty batch has no types to give the file.
            if table.num_rows:
                schema = table.schema
                writer = writer or stack.enter_context(open_writer(file, table.schema))
                writer.write_table(table)
        if writer is None:
            open_writer(file, table.schema).close()


def _write_csv(batches: Iterable[Columns], file: IO[bytes]) -> None:
    from pyarrow.csv import CSVWriter

    n_guarded, example = 0, ""

    def guarded(cells: list[Any]) -> list[Any]:
        nonlocal n_guarded, example
        if cells and isinstance(cells[0], float):
            return cells
        risky = {cell for cell in set(cells) if isinstance(cell, str) and _FORMULA.match(cell)}
        if not risky:
            return cells
        n_guarded, example = n_guarded + sum(map(risky.__contains__, cells)), min(risky)
        return [f"'{cell}" if cell in risky else cell for cell in cells]

    safe = ({name: guarded(cells) for name, cells in columns.items()} for columns in batches)
    _write_arrow(CSVWriter, safe, file)
    if n_guarded:
        checks.warn(
            f"Put an apostrophe before {n_guarded:,} cell(s) that a spreadsheet would run as a "
            f"formula, such as {example!r}. Our commands read them back as they were; for other "
            "programs, write .jsonl or .parquet, which keep every value exactly."
        )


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
