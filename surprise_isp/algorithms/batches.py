"""Reads the arguments of `update`, as if the batch were the end of the model's own file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..data._csr import CSR
from ..data.columns import RatingColumns
from ..data.ids import IdMap, RawId, as_list
from ..data.ratings import Ratings, Scale
from ..loading.load import read_batch
from ..loading.read_options import Choice
from ..runtime.arrays import Ids, Positions
from ..runtime.checks import warn


def read_additions(
    ratings: Ratings, source: Any, new_scale: Scale | None, **reading: Any
) -> RatingColumns:
    """The ratings to add, with the model's ids. `reading` has keywords of `load_ratings`."""
    if isinstance(source, RatingColumns):
        return source
    reading["rating"] = rating_column(ratings, reading.get("rating"))
    if new_scale and not ratings.has_ratings:
        raise ValueError("The model has no ratings, and so no rating_scale (--scale).")
    if source is None:
        return replace(RatingColumns.empty(), time_format=ratings.time_format)
    scale = new_scale or (None if ratings.scale_is_guessed else ratings.span)
    ids = {"user": ratings.users, "item": ratings.items}
    return read_batch(source, ratings.time_format, scale, model_ids=ids, **reading)


def rating_column(ratings: Ratings, chosen: Choice) -> Choice:
    """What is read against a model has ratings if the model has."""
    if ratings.has_ratings and chosen is False:
        raise ValueError("The model has ratings, so --no-ratings does not suit it.")
    if not (ratings.has_ratings or chosen is None or chosen is False):
        raise ValueError("The model has no ratings, so --rating-column does not suit it.")
    return chosen if ratings.has_ratings else False


def without_outdated(
    batch: RatingColumns, ratings: Ratings, removed: tuple[Ids, Ids]
) -> RatingColumns:
    """Leaves out each rating that is older than the model's own for that pair, unless that goes."""
    if batch.times is None or (ratings.times is None and np.isnan(ratings.only_time)):
        return batch
    users, items = ratings.users.inner(batch.user_ids), ratings.items.inner(batch.item_ids)
    users, items, raters = users[batch.users], items[batch.items], np.unique(users[users >= 0])
    rows = ratings.by_user.with_data(ratings.times.seconds) if ratings.times else ratings.by_user
    held = rows.take(raters)
    seconds = held.data if ratings.times else np.full(held.n_entries, ratings.only_time)

    pairs = np.where((users | items) < 0, -1, _keys(rows, users, items))
    held_pairs = _keys(rows, held.per_entry(raters), held.indices)
    shared, in_batch, in_held = np.intersect1d(pairs, held_pairs, return_indices=True)
    is_older = (batch.times[in_batch] < seconds[in_held]) & ~np.isin(shared, _keys(rows, *removed))
    if not is_older.any():
        return batch
    if ratings.has_ratings:
        warn(f"Skipped {is_older.sum():,} rating(s), since the model has a later one for the pair.")
    kept = np.delete(np.arange(len(batch)), in_batch[is_older])
    return replace(batch.take(kept), times=batch.times[kept], time_format=batch.time_format)


def _keys(by_user: CSR, users: Ids, items: Ids) -> Positions:
    """One number for each pair."""
    return users.astype(np.int64) * by_user.n_columns + items


def read_removals(
    ratings: Ratings, users: Iterable[RawId], items: Iterable[RawId], pairs: Iterable[Any]
) -> tuple[Ids, Ids]:
    """The (user, item) pairs that go, on inner ids. What is gone already gets a warning."""
    gone_users = _known(ratings.users, as_list("remove_users", users), "remove_users")
    gone_items = _known(ratings.items, as_list("remove_items", items), "remove_items")
    of_users, of_items = ratings.by_user.take(gone_users), ratings.by_item.take(gone_items)
    chosen = _pairs(ratings, pairs)
    return (
        np.concatenate([of_users.per_entry(gone_users), of_items.indices, chosen[0]]),
        np.concatenate([of_users.indices, of_items.per_entry(gone_items), chosen[1]]),
    )


def _inner(ids: IdMap, raw_ids: list[RawId]) -> Ids:
    return ids.inner(list(map(ids.own_form, raw_ids)))


def _known(ids: IdMap, raw_ids: list[RawId], argument: str) -> Ids:
    inner = _inner(ids, raw_ids)
    _report(raw_ids, inner < 0, argument)
    return np.unique(inner[inner >= 0])


def _pairs(ratings: Ratings, pairs: Iterable[Any]) -> tuple[Ids, Ids]:
    rows = pairs.tolist() if isinstance(pairs, np.ndarray) else as_list("remove_ratings", pairs)
    for row in rows:
        if not isinstance(row, tuple | list) or len(row) != 2:
            raise TypeError(f"remove_ratings must hold (user, item) pairs, got {row!r}.")
    users = _inner(ratings.users, [row[0] for row in rows])
    items = _inner(ratings.items, [row[1] for row in rows])
    found = zip(users.tolist(), items.tolist(), strict=True)
    held = np.array([u >= 0 and i in ratings.by_user.row(u)[0] for u, i in found], np.bool_)
    _report(rows, ~held, "remove_ratings")
    return users[held], items[held]


def _report(given: list[Any], missing: Any, argument: str) -> None:
    if missing.any():
        warn(
            f"{np.count_nonzero(missing):,} of {argument} are not in the model, such as "
            f"{given[missing.argmax()]!r}."
        )
