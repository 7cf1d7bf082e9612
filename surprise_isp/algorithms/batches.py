"""Reads the arguments of `update`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from surprise import Dataset

from ..data.columns import RatingColumns
from ..data.dataset import columns_of
from ..data.ids import IdMap, RawId, as_list
from ..data.ratings import Ratings
from ..loading.load import load_ratings
from ..runtime.arrays import Ids
from ..runtime.checks import warn


def read_batch(ratings: Ratings, source: Any) -> RatingColumns:
    """The ratings to add, with ids of the model's type."""
    if source is None or (isinstance(source, list | tuple) and not source):
        nothing = np.empty(0, np.int32)
        return RatingColumns([], [], nothing, nothing, np.empty(0))
    lowest, highest = ratings.span
    data = (
        source if isinstance(source, Dataset) else load_ratings(source, rating_scale=ratings.span)
    )
    given = columns_of(data)
    if not ((given.ratings >= lowest) & (given.ratings <= highest)).all():
        raise ValueError(
            f"Every rating must be within the model's scale, {lowest:g} to {highest:g}."
        )
    ids = _own_ids(ratings.users, given.user_ids), _own_ids(ratings.items, given.item_ids)
    if len(np.unique(given.users.astype(np.int64) * len(ids[1]) + given.items)) < len(given):
        raise ValueError("A (user, item) pair repeats; load_ratings keeps the latest of each.")
    batch = RatingColumns(*ids, given.users, given.items, given.ratings, only_time=given.only_time)
    return (
        replace(batch, times=given.times, time_problem=given.time_problem)
        if ratings.times
        else batch
    )


def _own_ids(ids: IdMap, given: list[RawId]) -> list[RawId]:
    own = list(map(ids.in_own_type, given))
    if len(set(own)) < len(own):
        twice = next(raw for place, raw in enumerate(own) if raw in own[:place])
        raise ValueError(f"The {ids.kind} {twice!r} is spelt in two ways.")
    return own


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
    return ids.inner(list(map(ids.in_own_type, raw_ids)))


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
