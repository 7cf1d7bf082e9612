"""The tables that users bring: ratings, pairs to predict, one user's history, and titles."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..data._csr import group, merge_repeats
from ..data.columns import RatingColumns, renumber
from ..data.ids import RawId
from ..runtime.arrays import Flags, Ids
from ..runtime.checks import warn
from .columns import ColumnRequest
from .opening import open_source
from .source import Source
from .values import read_ids, read_ratings, require_ids


def rating_table(
    source: Source, decimal: str | None = None, day_first: bool | None = None
) -> tuple[RatingColumns, int, int]:
    """The ratings, how many rows had an empty one, and how many were superseded by a repeat."""
    item_ids, items = read_ids(source, "item")
    ratings = read_ratings(source, decimal)
    rated = ~np.isnan(ratings)
    if "user" in source.columns:
        user_ids, users = read_ids(source, "user")
    else:
        user_ids, users = [None], np.where(items < 0, -1, 0).astype(np.int32)
    require_ids(source, "item", items, rated)
    require_ids(source, "user", users, rated)
    timestamps = source.columns["timestamp"]() if "timestamp" in source.columns else None
    pa.default_memory_pool().release_unused()

    n_empty = int(np.count_nonzero(~rated & ((users >= 0) | (items >= 0))))
    table = _only(RatingColumns(user_ids, item_ids, users, items, ratings, timestamps), rated)
    n_rated = len(table)
    if _has_repeats(table):
        from .repeats import latest_rows

        table = _only(table, latest_rows(table, source, np.flatnonzero(rated), day_first))
    user_ids, item_ids = renumber(table.users, user_ids), renumber(table.items, item_ids)
    return replace(table, user_ids=user_ids, item_ids=item_ids), n_empty, n_rated - len(table)


def _only(table: RatingColumns, rows: Flags) -> RatingColumns:
    if rows.all():
        return table
    timestamps = table.timestamps
    if timestamps is not None:
        if timestamps.type == pa.string_view():
            timestamps = timestamps.cast(pa.large_string())
        timestamps = timestamps.filter(rows)
    return replace(table.take(rows), timestamps=timestamps)


def _has_repeats(table: RatingColumns) -> bool:
    lists = group(table.users, table.items, table.ratings, len(table.user_ids), len(table.item_ids))
    return merge_repeats(lists) is not lists


def report(source: Source, n_empty: int = 0, n_repeats: int = 0) -> None:
    notes = list(source.notes)
    if n_empty:
        notes.append(f"Skipped {n_empty:,} row(s) with an empty rating.")
    if n_repeats:
        latest = "by timestamp" if "timestamp" in source.columns else "the last row"
        notes.append(f"Dropped {n_repeats:,} repeated rating(s), keeping the latest ({latest}).")
    for note in notes:
        warn(note)


def read_history(path: Any, **text_options: Any) -> dict[RawId, float]:
    """One user's {item: rating}."""
    wanted = ColumnRequest(("item", "rating"), optional=("timestamp", "user"))
    source = open_source(path, wanted, **text_options)
    table, *counts = rating_table(source)
    if len(table.user_ids) > 1:
        raise ValueError(
            f"{path} holds {len(table.user_ids):,} users, but a history is one user's."
        )
    report(source, *counts)
    items = [table.item_ids[code] for code in table.items.tolist()]
    return dict(zip(items, table.ratings.tolist(), strict=True))


def _two_columns(source: Source, first: str, second: str) -> list[tuple[list[RawId], Ids]]:
    """Each column's distinct values and positions, without the blank rows."""
    columns = [read_ids(source, first), read_ids(source, second)]
    filled = (columns[0][1] >= 0) | (columns[1][1] >= 0)
    for role, (_, codes) in zip((first, second), columns, strict=True):
        if role != "title":
            require_ids(source, role, codes, filled)
    report(source)
    return [(values, codes[filled]) for values, codes in columns]


def read_pairs(path: Any, **text_options: Any) -> list[tuple[list[RawId], Ids]]:
    """The users and the items, each as distinct ids and every row's position among them."""
    return _two_columns(
        open_source(path, ColumnRequest(("user", "item")), **text_options), "user", "item"
    )


def read_titles(path: Any, **text_options: Any) -> dict[RawId, str]:
    source = open_source(path, ColumnRequest(("item", "title")), **text_options)
    (ids, items), (names, titles) = _two_columns(source, "item", "title")
    rows = zip(items.tolist(), titles.tolist(), strict=True)
    return {ids[item]: str(names[title]) for item, title in rows if title >= 0}
