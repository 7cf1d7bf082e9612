"""Top-N lists on inner ids, for any source of estimates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..data._csr import CSR
from ..data.ratings import Ratings
from ..runtime.arrays import Flags, Floats, Ids, places_in
from ..runtime.lazy import lazy
from ..scoring.item_means import shrunk_item_means
from ._top import best_columns
from .interactions import Histories
from .liking import BY_ITEM_BIAS, Liking
from .models import ListModels
from .picker import Picker
from .requests import PerUser

# Unclipped and never NaN, for parallel arrays of users and items.
Estimator = Callable[[Ids, Ids], Floats]

# So many of the likeliest items are estimated for a list, or twice its length if that is more.
_SHORTLIST = 40
# Bounds the memory of a batch of users.
_PAIRS_AT_ONCE = 2**20


class Ranked(NamedTuple):
    """One row per user, best first. Items of -1 pad a short list."""

    items: Ids
    scores: Floats
    estimates: Floats

    @classmethod
    def empty(cls, n_users: int, n: int) -> "Ranked":
        shape = n_users, n
        return cls(np.full(shape, -1, np.int32), np.full(shape, -np.inf), np.zeros(shape))

    def put(self, rows: Flags | slice, other: "Ranked") -> None:
        cells = rows, slice(other.items.shape[1])
        self.items[cells], self.scores[cells], self.estimates[cells] = other


@dataclass(frozen=True, eq=False)
class Request:
    """`allowed` flags the items that may be listed, of which there are `n_allowed`; None is all.

    `per_user` narrows that for some users.
    """

    n: int
    allowed: Flags | None
    n_allowed: int
    rank_by: str
    novelty: float
    use_time: bool
    scale: tuple[float, float]
    n_threads: int | None
    per_user: PerUser | None = None

    @property
    def by_estimate(self) -> bool:
        return self.rank_by == "estimate"

    def narrowed(self, allowed: Flags) -> "Request":
        n_allowed = int(np.count_nonzero(allowed))
        return replace(self, n=min(self.n, max(1, n_allowed)), allowed=allowed, n_allowed=n_allowed)

    @property
    def width(self) -> int:
        """How many items are estimated for each user."""
        wanted = self.n_allowed if self.by_estimate else max(_SHORTLIST, 2 * self.n)
        return max(1, min(wanted, self.n_allowed))

    @property
    def users_at_once(self) -> int:
        return max(1, _PAIRS_AT_ONCE // self.width)


@dataclass(frozen=True, eq=False)
class Ranker:
    """Scores an item by the chance of picking it times the chance of liking it."""

    ratings: Ratings
    models: ListModels
    liking: Liking | None = BY_ITEM_BIAS

    def picker(self, use_time: bool, n_threads: int | None) -> Picker:
        return self.models.get(use_time).personal(n_threads)

    def _strangers_picker(self, use_time: bool) -> Picker:
        return self.models.get(use_time).popular

    def histories(self, use_time: bool) -> Histories:
        """Those of the trainset's users."""
        return self.models.get(use_time).data.histories

    @lazy
    def _tie_order(self) -> Ids:
        return places_in(self.models.get(False).data.by_popularity, len(self.ratings.items))

    @lazy
    def _item_means(self) -> Floats:
        return shrunk_item_means(self.ratings)

    def for_strangers(self, request: Request) -> Ranked:
        """The one list for a user without ratings: popular items that are well liked."""
        empty = CSR(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), len(self._tie_order))
        job = request, Histories(empty), np.zeros(1, np.int32), lambda _, i: self._item_means[i]
        if request.by_estimate:
            return self._by_estimate(*job)
        return self._by_relevance(self._strangers_picker(request.use_time), *job)

    def rank(
        self, request: Request, histories: Histories, users: Ids, estimate: Estimator
    ) -> Ranked:
        """Lists for those rows of `histories`, of which there are at most `users_at_once`."""
        if request.by_estimate:
            return self._by_estimate(request, histories, users, estimate)
        picker = self.picker(request.use_time, request.n_threads)
        if histories.seconds is None and self.liking and picker.fashion.half_life < np.inf:
            picker = picker.for_undated
        return self._by_relevance(picker, request, histories, users, estimate)

    def _by_relevance(
        self,
        picker: Picker,
        request: Request,
        histories: Histories,
        users: Ids,
        estimate: Estimator,
    ) -> Ranked:
        catalogue, rows = picker.catalogue(request.allowed, request.novelty), histories.ratings
        shortlist = picker.shortlist(catalogue, histories, users, request.width, request.n_threads)
        estimates, scores = estimates_of(users, shortlist.items, estimate), shortlist.chances
        if self.liking is not None:
            means = np.where(rows.sizes[users], rows.means[users], self.ratings.mean)
            leads = (estimates.clip(*self.ratings.scale) - means[:, None]) / self.ratings.unit
            scores = scores * self.liking.chance(leads, shortlist.tastes)
        return self._best(request, shortlist.items, scores, estimates)

    def _by_estimate(
        self, request: Request, histories: Histories, users: Ids, estimate: Estimator
    ) -> Ranked:
        listable = self.models.get(False).data.by_popularity
        if request.allowed is not None:
            listable = listable[request.allowed[listable]]
        # The last column takes the rated items that may not be listed.
        items = np.tile(np.append(listable, np.int32(-1)), (len(users), 1))
        column_of = places_in(listable, len(self.ratings.items))
        rated = histories.ratings.take(users)
        items[rated.per_entry(np.arange(len(users))), column_of[rated.indices]] = -1
        estimates = estimates_of(users, items, estimate)
        return self._best(request, items, estimates, estimates)

    def _best(self, request: Request, items: Ids, scores: Floats, estimates: Floats) -> Ranked:
        columns = best_columns(scores, items, self._tie_order, request.n)
        chosen, found = (np.arange(len(items))[:, None], columns), columns >= 0
        return Ranked(
            np.where(found, items[chosen], np.int32(-1)),
            np.where(found, scores[chosen], -np.inf),
            estimates[chosen].clip(*request.scale),
        )


@dataclass(frozen=True, eq=False)
class PopularityRanker(Ranker):
    """Scores an item by its popularity alone. `timed` is that for lists that use time."""

    liking: Liking | None = None
    timed: Picker | None = None

    def picker(self, use_time: bool, n_threads: int | None) -> Picker:
        return self._strangers_picker(use_time)

    def _strangers_picker(self, use_time: bool) -> Picker:
        return self.timed if use_time and self.timed else self.models.get(False).popular


def estimates_of(users: Ids, items: Ids, estimate: Estimator) -> Floats:
    listed = items >= 0
    estimates = np.zeros(items.shape)
    estimates[listed] = estimate(users.repeat(listed.sum(axis=1)), items[listed])
    return estimates
