"""Keeps the latest rating of each repeated pair."""

import datetime
import math
import re
from typing import Any

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..data.columns import RatingColumns
from ..runtime.arrays import Flags, Floats, Positions
from .source import Source
from .values import NUMBER

_BEYOND_12 = r"(1[3-9]|2\d|3[01])"
_DAY_FIRST, _MONTH_FIRST = rf"^\s*{_BEYOND_12}[-/.]\d", rf"^\s*\d\d?[-/.]{_BEYOND_12}[-/.]"
_YEAR_FIRST = re.compile(r"\d{4}")
_EPOCH = datetime.datetime(1970, 1, 1)


def latest_rows(
    table: RatingColumns, source: Source, source_rows: Positions, day_first: bool | None
) -> Flags:
    """Flags the rows to keep. `source_rows` are the table's rows in the source."""
    pairs = table.users.astype(np.int64) * len(table.item_ids) + table.items
    order = pairs.argsort(kind="stable")
    same = np.diff(pairs[order]) == 0
    rows = order[np.r_[same, False] | np.r_[False, same]]
    ends = np.flatnonzero(np.diff(pairs[rows], append=-1))

    def winners(times: Floats) -> Positions:
        # A rating without a time is older than any with one, and ties go to the later row.
        best: Positions = rows[np.lexsort((np.nan_to_num(times, nan=-np.inf), pairs[rows]))[ends]]
        return best

    if table.timestamps is None:
        kept = rows[ends]
    else:
        times = table.timestamps.take(rows).to_pylist()
        if "clock" in source.columns:
            clocks = source.columns["clock"]().take(source_rows[rows]).to_pylist()
            times = [day and f"{day} {at or ''}" for day, at in zip(times, clocks, strict=True)]
        stamps = list(zip(source_rows[rows], times, strict=True))
        readings = [day_first] if day_first is not None else _day_orders(table.timestamps)
        kept, *others = [
            winners(np.array([_seconds(source, *stamp, reading) for stamp in stamps]))
            for reading in readings
        ]
        if others and (differ := table.ratings[kept] != table.ratings[others[0]]).any():
            row = kept[differ.argmax()]
            raise source.error(
                source_rows[row],
                f"this pair is rated twice, and which is later depends on whether the day comes "
                f"first in {table.timestamps[int(row)].as_py()!r}. Give day_first=True or False "
                "(--day-first or --month-first).",
            )
    keep = np.ones(len(table), np.bool_)
    keep[rows] = False
    keep[kept] = True
    return keep


def _day_orders(timestamps: pa.ChunkedArray) -> list[bool]:
    """Whether the day comes before the month, or both answers if the column does not show it."""
    if pa.types.is_temporal(timestamps.type) or pa.types.is_primitive(timestamps.type):
        return [False]
    texts = timestamps.cast(pa.large_string())

    def has(pattern: str) -> bool:
        return bool(
            pyarrow.compute.any(pyarrow.compute.match_substring_regex(texts, pattern)).as_py()
        )

    day_first, month_first = has(_DAY_FIRST), has(_MONTH_FIRST)
    return [day_first] if day_first != month_first else [False, True]


def _seconds(source: Source, row: int, value: Any, day_first: bool) -> float:
    if isinstance(value, str):
        text = value.strip()
        if not text or NUMBER.fullmatch(text):
            return float(text.replace(",", ".") or "nan")
        try:
            day_first &= not _YEAR_FIRST.match(text)
            value = dateutil.parser.parse(text, dayfirst=day_first, default=_EPOCH)
        except (ValueError, OverflowError) as error:
            problem = f"the time {text!r} is unreadable, and this pair is rated twice."
            raise source.error(row, problem) from error
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=value.tzinfo or datetime.timezone.utc).timestamp()
    if isinstance(value, datetime.date):
        return (value - _EPOCH.date()).total_seconds()
    return math.nan if value is None else float(value)
