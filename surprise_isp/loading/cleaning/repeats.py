"""Keeps the latest rating of each repeated pair."""

import numpy as np

from ...data._csr import order_by, superseded
from ...data.columns import RatingColumns
from ...data.days import UNREADABLE
from ...data.times import ParsedTimes
from ...runtime.arrays import Flags, Floats, Positions
from ..table import Source


def latest_rows(
    table: RatingColumns, rated: Flags, times: ParsedTimes | None, source: Source | None
) -> Flags:
    """Flags the `rated` rows to keep.

    Doubtful times matter only where they decide a rating, and so never without a `source` of any.
    """
    n_users, n_items = len(table.user_ids), len(table.item_ids)
    # The other rows go to a user of their own, who is then left out.
    users = table.users if rated.all() else np.where(rated, table.users, np.int32(n_users))
    order, indptr = order_by(users, n_users + 1)

    def latest(seconds: Floats | None) -> Flags:
        return rated & ~superseded(order, indptr[:-1], table.items, n_items, seconds)

    def by_pair(flags: Flags) -> Positions:
        rows = np.flatnonzero(flags)
        return rows[np.lexsort((table.items[rows], table.users[rows]))]

    if times is None:
        return latest(None)
    if source is None:
        return latest(times.readings[0])
    kept, *others = map(latest, times.readings)
    undecided = rated & ~kept & (times.readings[0] == UNREADABLE)
    for other in others:
        ours, theirs = by_pair(kept & ~other), by_pair(other & ~kept)
        undecided[ours[table.ratings[ours] != table.ratings[theirs]]] = True
    if undecided.any():
        row = int(undecided.argmax())
        raise source.error(row, f"{times.cause(row)} It decides which of two ratings is the later.")
    return kept
