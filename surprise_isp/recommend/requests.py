"""Reads what a caller asks for: which items may be listed, and a new user's history."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..data._csr import CSR
from ..data.ids import IdMap, RawId, as_list
from ..data.ratings import Ratings
from ..runtime import checks
from ..runtime.arrays import Ids
from .records import Recommendation, Similar

History = Mapping[RawId, Any]
# Ids, or what `recommend` or `similar_items` returned.
Items = Iterable[Any]


def inner_items(items: IdMap, given: Items | None, argument: str) -> Ids | None:
    if given is None:
        return None
    if isinstance(given, Recommendation | Similar):
        given = [given]
    entries = as_list(argument, given)
    if not set(map(type, entries)) <= {str, int}:
        entries = [_id_in(entry, items, argument) for entry in entries]
    return _known(items, entries, argument)


def _id_in(entry: Any, items: IdMap, argument: str) -> RawId:
    if isinstance(entry, Recommendation | Similar):
        return entry[0]
    # A tuple can be an id, but only in a model that has such ids.
    is_row = isinstance(entry, tuple) and not any(isinstance(raw, tuple) for raw in items.raw)
    if is_row or not isinstance(entry, RawId):
        raise TypeError(f"{argument} must hold item ids or Recommendations, got {entry!r}.")
    return entry


def _known(items: IdMap, raw_ids: list[RawId], argument: str) -> Ids:
    inner = items.inner(raw_ids)
    if (inner < 0).any():
        unknown = [raw_ids[place] for place in np.flatnonzero(inner < 0).tolist()]
        hint = items.type_hint(unknown[:100])
        # Excluding an item that cannot be listed anyway is only worth a word if its type is wrong.
        if hint or argument != "exclude":
            examples = ", ".join(map(repr, unknown[:5])) + (", ..." if len(unknown) > 5 else "")
            checks.warn(
                f"Ignored {len(unknown):,} unknown item(s) in {argument}: {examples}.{hint}"
            )
    return inner[inner >= 0]


def read_history(ratings: Ratings, user: RawId, history: History | None) -> CSR | None:
    """The history as one row, or None if there is none with a known item."""
    if history is None:
        return None
    if user is not None:
        raise ValueError(f"Give a user or a history, not both; got the user {user!r} as well.")
    if not hasattr(history, "items"):
        raise TypeError(f"history must be a dict of item: rating, got {type(history).__name__}.")
    given = {item: each[0] if isinstance(each, tuple) else each for item, each in history.items()}
    lowest, highest = ratings.span
    for item, rating in given.items():
        if type(rating) not in (int, float) or not lowest <= rating <= highest:
            name, allowed = f"The rating of item {item!r}", f"from {lowest:g} to {highest:g}"
            checks.real_number(name, rating, allowed, lambda value: lowest <= value <= highest)
    index = _known(ratings.items, list(given), "history")
    known = ratings.items.inner_of
    values = np.array([rating for item, rating in given.items() if item in known], np.float64)
    if not len(index):
        return None
    return CSR(np.array([0, len(index)], np.int64), index, values, len(known))
