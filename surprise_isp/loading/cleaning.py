"""Leaves out what is no rating, and counts it."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.columns import RatingColumns, renumber
from ..data.times import if_varied
from ..runtime.arrays import Flags
from .entries import Entries
from .repeats import latest_rows
from .request import Request
from .values import doubts_about


@dataclass(frozen=True)
class Cleaned:
    """`kept` flags the entries that `columns` holds."""

    columns: RatingColumns
    kept: Flags
    n_empty: int
    n_unrated: int
    n_repeats: int
    notes: list[str]


def clean(entries: Entries, wanted: Request) -> Cleaned:
    table, times, source = entries.columns, entries.times, entries.source
    rated, has_user, has_item = ~np.isnan(table.ratings), table.users >= 0, table.items >= 0
    n_no_rating = int(np.count_nonzero((has_user | has_item) & ~rated))
    n_rated = int(np.count_nonzero(rated))
    rated &= has_user
    rated &= has_item
    n_whole = int(np.count_nonzero(rated))
    del has_user, has_item
    markers = wanted.markers
    for marker in markers:
        rated &= table.ratings != marker
    n_usable = int(np.count_nonzero(rated))
    kept = latest_rows(table, rated, times, source)
    rows = slice(None) if kept.all() else kept
    table = table.take(rows)

    latest = "by timestamp" if times else "the last row"
    counted = [
        (n_no_rating, "Skipped {:,} row(s) with an empty rating."),
        (n_rated - n_whole, "Skipped {:,} row(s) with an empty id."),
        (n_whole - n_usable, f"Skipped {{:,}} row(s) marked as not rated ({_listed(markers)})."),
        (
            n_usable - len(table),
            f"Dropped {{:,}} repeated rating(s), keeping the latest ({latest}).",
        ),
    ]
    notes = [note.format(count) for count, note in counted if count]
    if times and (problem := times.problem(kept)):
        table = replace(table, time_problem=str(source.error(*problem)))
        notes.append(f"The ratings are loaded without times. {table.time_problem}")
    elif times:
        table = replace(table, times=if_varied(times.readings[0][rows]))
    user_ids, item_ids = (
        renumber(table.users, table.user_ids),
        renumber(table.items, table.item_ids),
    )
    notes += doubts_about(user_ids, "user") + doubts_about(item_ids, "item")
    no_rating, no_id, n_unrated, n_repeats = (count for count, _ in counted)
    table = replace(table, user_ids=user_ids, item_ids=item_ids)
    return Cleaned(table, kept, no_rating + no_id, n_unrated, n_repeats, notes)


def _listed(values: list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
