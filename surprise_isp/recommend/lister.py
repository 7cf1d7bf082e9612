"""Lists on raw ids, from one model that later fits do not touch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data._csr import CSR
from ..data.ids import IdMap, RawId, as_list
from ..runtime import checks
from ..runtime.progress import progress_bar
from ._picks import named_lists
from .ranking import Estimator, Ranked, Ranker, Request
from .records import Recommendation
from .requests import Items, inner_items

# With fewer ratings than this, the items with the highest estimates are mostly flukes.
MIN_RATINGS_BY_ESTIMATE = 5


class Batch(NamedTuple):
    """The lists of several users, still as arrays."""

    users: list[RawId]
    personalized: list[bool]
    ranked: Ranked

    def lists(self, items: IdMap) -> list[list[Recommendation]]:
        return named_lists(Recommendation, items.raw, *self.ranked, self.personalized)


# Makes a batch for each group of users, in order.
Runner = Callable[[Iterable[list[RawId]]], Iterable[Batch]]


@dataclass(frozen=True, eq=False)
class Lister:
    """`for_histories` gives the estimator whose users are the rows that it is given."""

    ranker: Ranker
    estimate: Estimator
    for_histories: Callable[[CSR], Estimator]
    scale: tuple[float, float]
    n_threads: int | None

    def request(
        self,
        n: int,
        candidates: Items | None = None,
        exclude: Items | None = None,
        rank_by: str = "relevance",
        min_ratings: int | None = None,
    ) -> Request:
        items = self.ranker.ratings.items
        by_estimate = checks.one_of("rank_by", rank_by, ("relevance", "estimate")) == "estimate"
        if min_ratings is None:
            min_ratings = MIN_RATINGS_BY_ESTIMATE if by_estimate else 1
        catalogue = self.ranker.catalogue(
            inner_items(items, candidates, "candidates"),
            inner_items(items, exclude, "exclude"),
            checks.whole_number("min_ratings", min_ratings, 0),
        )
        n = min(checks.whole_number("n", n, 1), max(1, len(catalogue.popular)))
        return Request(n, by_estimate, catalogue, self.scale, self.n_threads)

    def chosen_users(self, users: Iterable[RawId] | None) -> list[RawId]:
        ids = self.ranker.ratings.users
        if users is None:
            return ids.raw
        chosen = list(as_list("users", users))
        if complaint := ids.mostly_unknown(ids.inner(chosen), chosen.__getitem__):
            checks.warn(f"{complaint}They get popular items.")
        return chosen

    def for_history(self, request: Request, history: CSR) -> Batch:
        only = np.zeros(1, np.int32)
        ranked = self.ranker.rank(request, history, only, self.for_histories(history))
        return Batch([None], [True], ranked)

    def for_users(self, request: Request, users: list[RawId]) -> Batch:
        ratings = self.ranker.ratings
        inner = ratings.users.inner(users)
        known = inner >= 0
        ranked = Ranked.empty(len(users), request.n)
        if known.any():
            ranked.put(
                known, self.ranker.rank(request, ratings.by_user, inner[known], self.estimate)
            )
        if not known.all():
            ranked.put(~known, self.ranker.for_strangers(request))
        return Batch(users, known.tolist(), ranked)

    def batches(
        self,
        request: Request,
        users: list[RawId],
        progress: bool,
        run: Runner | None = None,
        n_batches: int = 1,
    ) -> Iterator[Batch]:
        """At least one batch, and about `n_batches` or as many more as memory asks for."""
        size = min(request.users_at_once, len(users) // n_batches + 1)
        groups = (users[start : start + size] for start in range(0, len(users) or 1, size))
        with progress_bar(progress, len(users), "user") as advance:
            for batch in run(groups) if run else map(partial(self.for_users, request), groups):
                yield batch
                advance(len(batch.users))
