"""Parquet files, and pandas, Polars and Arrow frames. Ids keep their types."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from .columns import ColumnRequest
from .source import Source

# What pandas, Polars and Arrow call the columns of a file without a header.
_UNNAMED = re.compile(r"(column_?|f)?\d+")


def _source(
    name: str, names: Sequence[str], read: Callable[[int], pa.ChunkedArray], wanted: ColumnRequest
) -> Source:
    notes: list[str] = []
    if all(map(_UNNAMED.fullmatch, names)):
        places = wanted.by_position(len(names))
    else:
        places = wanted.by_name(names, notes)
    columns = {role: partial(read, place) for role, place in places.items()}
    return Source(dict(columns), lambda row: f"{name}, row {row} (counting from 0)", notes)


def read_parquet(path: Path, wanted: ColumnRequest) -> Source:
    import pyarrow.parquet

    names = pyarrow.parquet.read_schema(path).names

    def read(place: int) -> pa.ChunkedArray:
        with pyarrow.parquet.ParquetFile(path, read_dictionary=[names[place]]) as file:
            return file.read([names[place]]).column(0)

    return _source(str(path), names, read, wanted)


def read_frame(frame: Any, wanted: ColumnRequest) -> Source:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        # Only the wanted columns are converted, since others may hold any Python object.
        names = [str(name) for name in frame.columns]
        return _source("The frame", names, partial(_pandas_column, frame), wanted)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(
            f"Expected a path, or a pandas, Polars or Arrow frame, got {type(frame).__name__}."
        )
    table = pa.table(frame)
    return _source("The frame", table.column_names, table.column, wanted)


def _pandas_column(frame: Any, place: int) -> pa.ChunkedArray:
    try:
        column = pa.array(frame.iloc[:, place], from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(
            f"The column {frame.columns[place]!r} must hold values of one type: {error}"
        ) from error
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
