"""Between raw ids and the ranker: requests, histories and lists."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..data._csr import CSR
from ..data.ids import IdMap, RawId, as_list
from ..data.ratings import Ratings
from ..recommend._picks import named_lists
from ..recommend.ranking import Ranked, Request
from ..recommend.records import Recommendation
from ..runtime import checks
from ..runtime.arrays import Ids
from .model import Model

# With fewer ratings than this, the items with the highest estimates are mostly flukes.
MIN_RATINGS_BY_ESTIMATE = 5


class Block(NamedTuple):
    """The lists of several users, still as arrays."""

    users: list[RawId]
    personalized: list[bool]
    ranked: Ranked

    def lists(self, items: IdMap) -> list[list[Recommendation]]:
        return named_lists(Recommendation, items.raw, *self.ranked, self.personalized)


def make_request(
    model: Model,
    n_threads: int | None,
    n: int,
    candidates: Iterable[RawId] | None = None,
    exclude: Iterable[RawId] | None = None,
    rank_by: str = "relevance",
    min_ratings: int | None = None,
) -> Request:
    items = model.ratings.items
    by_estimate = checks.one_of("rank_by", rank_by, ("relevance", "estimate")) == "estimate"
    if min_ratings is None:
        min_ratings = MIN_RATINGS_BY_ESTIMATE if by_estimate else 1
    catalogue = model.ranker.catalogue(
        None
        if candidates is None
        else _known(items, as_list("candidates", candidates), "candidates"),
        None if exclude is None else _known(items, as_list("exclude", exclude), "exclude"),
        checks.whole_number("min_ratings", min_ratings, 0),
    )
    n = min(checks.whole_number("n", n, 1), max(1, len(catalogue.popular)))
    return Request(n, by_estimate, catalogue, n_threads)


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


def read_history(ratings: Ratings, user: RawId, history: Mapping[RawId, float]) -> CSR | None:
    """The history as one list, or None if it has no known item."""
    if user is not None:
        raise ValueError(f"Give a user or a history, not both; got the user {user!r} as well.")
    if not hasattr(history, "items"):
        raise TypeError(f"history must be a dict of item: rating, got {type(history).__name__}.")
    given = dict(history.items())
    lowest, highest = ratings.scale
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
