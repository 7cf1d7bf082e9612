"""Tables whose columns have types: frames, arrays, lists, Parquet and Feather."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import IO, Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from ..detection.names import count_known
from ..table import SAMPLE_ROWS, Roles, Source, Table, empty_table, require_room


def _table(
    name: str,
    labels: Sequence[Any],
    head: Callable[[], Sequence[Sequence[Any]]],
    columns: Callable[[list[int]], Iterable[Any]],
) -> Table:
    """`columns` gives those at some positions, each in Arrow's form or one that converts to it."""

    def read(roles: Roles) -> Source:
        found = zip(roles, columns(list(roles)), strict=True)
        return Source(
            {
                p: _as_arrow(values, roles[p], f"{name}, column {labels[p]!r}")
                for p, values in found
            },
            lambda row: f"{name}, row {row} (counting from 0)",
        )

    return Table(name, labels, head, read)


def _as_arrow(values: Any, role: str, where: str) -> pa.ChunkedArray:
    if isinstance(values, pa.ChunkedArray):
        return values
    if role == "timestamp" and str(getattr(values, "dtype", "")).startswith("period"):
        # Arrow would keep only the number of each period.
        values = values.array.to_timestamp()
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        # NaN, which differs from itself, is how pandas leaves a gap.
        cells = [None if isinstance(cell, float) and cell != cell else cell for cell in values]
        kinds = set(map(type, cells)) - {type(None)}
        if role in ("user", "item") and kinds not in ({int}, {UUID}):
            raise ValueError(f"{where}: the ids must have one type. {error}") from error
        kind = Decimal if kinds == {int} else str
        column = pa.array([None if cell is None else kind(cell) for cell in cells])
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _rows(table: Any) -> list[tuple[Any, ...]]:
    return list(zip(*(column[:SAMPLE_ROWS].to_pylist() for column in table.columns), strict=True))


def open_parquet(name: str, file: IO[bytes]) -> Table:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(file)
    names = metadata.schema.to_arrow_schema().names

    def head() -> list[tuple[Any, ...]]:
        batches = pyarrow.parquet.ParquetFile(file, buffer_size=2**20).iter_batches(SAMPLE_ROWS)
        return next(map(_rows, batches), [])

    def columns(places: list[int]) -> Iterable[pa.ChunkedArray]:
        require_room(name, metadata.num_rows, len(places))
        wanted = [names[place] for place in places]
        parquet = pyarrow.parquet.ParquetFile(file, metadata=metadata, read_dictionary=wanted)
        return (parquet.read([each]).column(0) for each in wanted)

    return _table(name, names, head, columns)


def open_feather(name: str, file: IO[bytes]) -> Table:
    import pyarrow.ipc

    whole = pyarrow.ipc.open_file(file)

    def checked(rows: Any) -> Any:
        """Arrow trusts the offsets in a file, and a damaged one would crash the process."""
        rows.validate(full=True)
        return rows

    def head() -> list[tuple[Any, ...]]:
        return _rows(checked(whole.get_batch(0))) if whole.num_record_batches else []

    def columns(places: list[int]) -> Iterable[pa.ChunkedArray]:
        options = pyarrow.ipc.IpcReadOptions(included_fields=sorted(places))
        reader = pyarrow.ipc.open_file(file, options=options)
        if n_batches := reader.num_record_batches:
            require_room(name, n_batches * reader.get_batch(0).num_rows, len(places))
        table = checked(reader.read_all())
        return [table.column(sorted(places).index(place)) for place in places]

    return _table(name, whole.schema.names, head, columns)


def open_frame(frame: Any) -> Table:
    if hasattr(frame, "iloc"):
        return _open_pandas(frame if frame.ndim == 2 else frame.to_frame(frame.name or "rating"))
    if hasattr(frame, "collect_schema"):
        return _open_polars(frame.lazy())
    if hasattr(frame, "__arrow_c_stream__"):
        table = pa.table(frame)
        return _table(
            "The frame", table.column_names, lambda: _rows(table), lambda p: map(table.column, p)
        )
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        return open_columns("The array", {name: frame[name] for name in frame.dtype.names})
    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        return open_columns("The array", dict(enumerate(np.asarray(frame).T)))
    if isinstance(frame, Iterable) and not isinstance(frame, Mapping | bytes):
        return _open_rows(list(frame))
    raise TypeError(
        "Expected a path, an open file, a frame, an array, a sparse matrix or a list of rows, "
        f"got {type(frame).__name__}."
    )


def open_columns(name: str, columns: Mapping[Any, Any]) -> Table:
    values = list(columns.values())

    def head() -> list[tuple[Any, ...]]:
        return list(zip(*(column[:SAMPLE_ROWS] for column in values), strict=True))

    return _table(name, list(columns), head, lambda places: (values[place] for place in places))


def _open_rows(rows: list[Any]) -> Table:
    if not rows:
        return empty_table("The list")
    if all(isinstance(row, Mapping) for row in rows):
        keys = {key: None for row in rows for key in row}
        return open_columns("The list", {key: [row.get(key) for row in rows] for key in keys})
    for number, row in enumerate(rows):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) != len(rows[0]):
            raise ValueError(
                f"The list, row {number} (counting from 0): expected rows of one length, such as "
                f"(user, item, rating), got {row!r:.80}."
            )
    fields = getattr(rows[0], "_fields", ())
    labels = fields if count_known(fields) >= 3 else range(len(rows[0]))
    return open_columns("The list", {k: [row[p] for row in rows] for p, k in enumerate(labels)})


def _open_polars(lazy: Any) -> Table:
    names = lazy.collect_schema().names()

    def columns(places: list[int]) -> Iterable[Any]:
        for column in lazy.select([names[place] for place in places]).collect():
            # Arrow would take the addresses of Python objects for their values.
            is_python = str(column.dtype) in ("Object", "Int128", "UInt128")
            yield column.to_list() if is_python else pa.chunked_array(column)

    return _table("The frame", names, lambda: lazy.head(SAMPLE_ROWS).collect().rows(), columns)


def _open_pandas(frame: Any) -> Table:
    """The index comes after the columns. Only those asked for are converted."""
    index, width = frame.index, frame.shape[1]
    is_default = index.names == [None] and np.array_equal(index, np.arange(len(index)))
    levels = [] if is_default else ["" if name is None else name for name in index.names]

    def column(of: Any, place: int) -> Any:
        return of.iloc[:, place] if place < width else of.index.get_level_values(place - width)

    def head() -> list[list[Any]]:
        top = frame.iloc[:SAMPLE_ROWS]
        cells = [top.astype(object).where(top.notna(), None).to_numpy()]
        cells += [column(top, width + level).to_numpy(object) for level in range(len(levels))]
        rows: list[list[Any]] = np.column_stack(cells).tolist()
        return rows

    labels = frame.columns.get_level_values(-1).tolist()
    table = _table("The frame", [*labels, *levels], head, lambda p: (column(frame, n) for n in p))
    return replace(table, n_index=len(levels))
