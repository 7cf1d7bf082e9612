"""The tables that users bring: ratings, pairs to predict, one user's history, and titles."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.columns import RatingColumns, renumber
from ..data.ids import RawId
from ..data.times import if_varied, parse_times
from ..runtime.arrays import Ids
from ..runtime.checks import warn
from .columns import ColumnRequest
from .opening import open_source
from .repeats import latest_rows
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
    parsed = None
    if "timestamp" in source.columns:
        clock = source.columns["clock"]() if "clock" in source.columns else None
        parsed = parse_times(source.columns["timestamp"](), day_first, clock)
    pa.default_memory_pool().release_unused()

    n_empty = int(np.count_nonzero(~rated & ((users >= 0) | (items >= 0))))
    table = RatingColumns(user_ids, item_ids, users, items, ratings)
    kept = latest_rows(table, rated, parsed, source)
    rows = slice(None) if kept.all() else kept
    table = table.take(rows)
    if parsed and (problem := parsed.problem(kept)):
        table = replace(table, time_problem=str(source.error(*problem)))
        source.notes.append(f"The ratings are loaded without times. {table.time_problem}")
    elif parsed:
        table = replace(table, times=if_varied(parsed.readings[0][rows]))
    user_ids, item_ids = renumber(table.users, user_ids), renumber(table.items, item_ids)
    n_repeats = int(np.count_nonzero(rated)) - len(table)
    return replace(table, user_ids=user_ids, item_ids=item_ids), n_empty, n_repeats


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
