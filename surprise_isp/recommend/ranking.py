"""Top-N lists on inner ids, for any source of estimates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data._csr import CSR
from ..data.oriented import OrientedRatings
from ..data.ratings import Ratings
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Flags, Floats, Ids, Positions
from ..runtime.threads import run_blocks
from ..similarity._neighbours import Neighbours
from ..similarity.overlap import OverlapCosine
from ._picks import Picks, best_columns

# Unclipped and never NaN, for parallel arrays of users and items.
Estimator = Callable[[Ids, Ids], Floats]

_N_VOTES = 50
# The odds of a like grow by e to this power per standard deviation of the ratings.
_LIKE_SLOPE = 2
# An item's mean, for a user we know nothing about, counts this many global means too.
_PRIOR_RATINGS = 5
# Bounds the memory of a block of users.
_PAIRS_AT_ONCE = 2**20


class Catalogue(NamedTuple):
    """The items that may be listed: as flags, and from the most rated on."""

    allowed: Flags
    popular: Ids


class Ranked(NamedTuple):
    """One row per user, best first. Items of -1 pad a short list."""

    items: Ids
    scores: Floats
    estimates: Floats

    @classmethod
    def empty(cls, n_users: int, n: int) -> "Ranked":
        shape = n_users, n
        return cls(np.full(shape, -1, np.int32), np.full(shape, -np.inf), np.zeros(shape))

    def put(self, rows: Positions | Flags, other: "Ranked") -> None:
        self.items[rows], self.scores[rows], self.estimates[rows] = other


@dataclass(frozen=True, eq=False)
class Request:
    n: int
    by_estimate: bool
    catalogue: Catalogue
    scale: tuple[float, float]
    n_threads: int | None

    @property
    def first_width(self) -> int:
        """How many items are estimated for each user, at least."""
        n_allowed = max(1, len(self.catalogue.popular))
        return n_allowed if self.by_estimate else min(4 * self.n, n_allowed)

    @property
    def users_at_once(self) -> int:
        return max(1, _PAIRS_AT_ONCE // self.first_width)


class Ranker:
    def __init__(self, ratings: Ratings, cache: CacheBudget) -> None:
        oriented = OrientedRatings(ratings, False, None)  # type: ignore[arg-type]
        self.ratings, self._counts = oriented.ratings, oriented.x.sizes
        self._by_rank = np.argsort(-self._counts, kind="stable").astype(np.int32)
        self._ranks = np.argsort(self._by_rank).astype(np.int32)
        self._picks = Picks(self._counts, self._ranks, self._by_rank, oriented.y.n_rows)
        self._voters = Neighbours(OverlapCosine(oriented, {}).kernel, _N_VOTES, False, cache)
        self._whole = Catalogue(np.ones(len(self._ranks), np.bool_), self._by_rank)
        self._slope = _LIKE_SLOPE / oriented.ratings.unit

    def catalogue(self, candidates: Ids | None, exclude: Ids | None, min_ratings: int) -> Catalogue:
        if candidates is None and exclude is None and min_ratings <= 1:
            return self._whole
        allowed = self._counts >= min_ratings
        if candidates is not None:
            allowed &= np.bincount(candidates, minlength=len(allowed)) > 0
        if exclude is not None:
            allowed[exclude] = False
        return Catalogue(allowed, self._by_rank[allowed[self._by_rank]])

    def for_strangers(self, request: Request) -> Ranked:
        """The one list for a user without ratings: popular items that are well liked."""
        ratings = self.ratings
        nothing = CSR(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), len(self._ranks))

        def estimate(_: Ids, items: Ids) -> Floats:
            counts, lead = self._counts[items], ratings.by_item.means[items] - ratings.mean
            return ratings.mean + lead * counts / (counts + _PRIOR_RATINGS)

        return self.rank(request, nothing, np.zeros(1, np.int32), estimate)

    def rank(self, request: Request, lists: CSR, users: Ids, estimate: Estimator) -> Ranked:
        """Lists for those rows of `lists`, of which there are at most `users_at_once`."""
        if request.by_estimate:
            items = self._unrated(request.catalogue, lists, users)
            estimates = self._estimates(users, items, estimate)
            return self._best(request, items, estimates, estimates)
        return self._by_relevance(request, lists, users, estimate, request.first_width)

    def _by_relevance(
        self, request: Request, lists: CSR, users: Ids, estimate: Estimator, width: int
    ) -> Ranked:
        items, chances = self._shortlist(request, lists, users, width)
        estimates = self._estimates(users, items, estimate)
        means = np.where(lists.sizes[users], lists.means[users], self.ratings.mean)
        scores = chances * self._like(estimates.clip(*request.scale) - means[:, None])
        ranked = self._best(request, items, scores, estimates)

        # An item past the shortlist could still win if the user is sure enough to like it.
        ceilings = chances[:, -1] * self._like(request.scale[1] - means)
        unsure = np.flatnonzero((items[:, -1] >= 0) & (ceilings >= ranked.scores[:, -1]))
        if len(unsure) and width < len(request.catalogue.popular):
            width = min(3 * width, len(request.catalogue.popular))
            for rows in np.array_split(
                unsure, min(len(unsure), len(unsure) * width // _PAIRS_AT_ONCE + 1)
            ):
                ranked.put(rows, self._by_relevance(request, lists, users[rows], estimate, width))
        return ranked

    def _like(self, lead: Floats) -> Floats:
        chance: Floats = 1 / (1 + np.exp(np.minimum(-self._slope * lead, 700)))
        return chance

    def _shortlist(
        self, request: Request, lists: CSR, users: Ids, width: int
    ) -> tuple[Ids, Floats]:
        items, chances = np.full((len(users), width), -1, np.int32), np.zeros((len(users), width))
        voters = self._voters.for_batch() if len(users) > 1 else self._voters

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            self._picks.shortlist(
                voters, lists, users[rows], request.catalogue, items[rows], chances[rows]
            )

        run_blocks(work, len(users), request.n_threads)
        return items, chances

    def _unrated(self, catalogue: Catalogue, lists: CSR, users: Ids) -> Ids:
        # The last column takes the rated items that are not in the catalogue.
        items = np.tile(np.append(catalogue.popular, np.int32(-1)), (len(users), 1))
        column_of = np.full(len(self._ranks), -1)
        column_of[catalogue.popular] = np.arange(len(catalogue.popular))
        rated = lists.take(users)
        items[rated.per_entry(np.arange(len(users))), column_of[rated.indices]] = -1
        return items

    def _estimates(self, users: Ids, items: Ids, estimate: Estimator) -> Floats:
        listed = items >= 0
        estimates = np.zeros(items.shape)
        estimates[listed] = estimate(users.repeat(listed.sum(axis=1)), items[listed])
        return estimates

    def _best(self, request: Request, items: Ids, scores: Floats, estimates: Floats) -> Ranked:
        columns = best_columns(scores, items, self._ranks, request.n)
        chosen, found = (np.arange(len(items))[:, None], columns), columns >= 0
        return Ranked(
            np.where(found, items[chosen], np.int32(-1)),
            np.where(found, scores[chosen], -np.inf),
            estimates[chosen].clip(*request.scale),
        )
