"""Estimates from learned weights."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..data._csr import CSR
from ..runtime.arrays import Floats, Ids
from ..runtime.memory import require_memory
from ..scoring._scorer import RESULT
from ..scoring.engine import UNCOUNTED, UNKNOWN_ITEM, UNKNOWN_USER, Contribution, Results
from .features import FeatureSource, TermScorer
from .terms import Profile, TermSpec, Values, pool_features, profile_features

_BYTES_PER_PAIR = 280


@dataclass(frozen=True, eq=False)
class Blend:
    """`weights` has the intercept and one entry per feature; `typical` has one per pool."""

    weights: Floats
    typical: Floats


def features(
    terms: Sequence[TermSpec],
    user: Profile,
    item: Profile,
    sums: Iterable[tuple[Values, Values]],
    typical: Iterable[float],
) -> Iterator[Values]:
    yield from profile_features(user, item)
    pools = ((term, pool) for term in terms for pool in term.pools)
    for (term, pool), (total, weight), usual in zip(pools, sums, typical, strict=True):
        yield from pool_features(
            pool, total, weight, usual, (user if term.user_based else item).trust
        )


def n_weights(terms: Sequence[TermSpec]) -> tuple[int, int]:
    """The lengths of a blend's two arrays."""
    n_pools = sum(len(term.pools) for term in terms)
    nobody = Profile(*[0.0] * len(Profile._fields))
    found = features(terms, nobody, nobody, [(0.0, 0.0)] * n_pools, [1.0] * n_pools)
    return 1 + len(list(found)), n_pools


class BlendEngine:
    """An unknown user or item gets the mean plus the known side's bias."""

    reports_substitutes = False

    def __init__(self, source: FeatureSource, blend: Blend) -> None:
        self._source, self._blend = source, blend
        self._terms = [scorer.term for scorer in source.scorers]
        self._intercept, *self._weights = blend.weights.tolist()
        self._typical = blend.typical.tolist()
        # The 0 at the end is what the id -1 finds.
        self._user_biases = np.append(source.user_side.biases(), 0.0)
        self._item_biases = np.append(source.oriented.baselines().items, 0.0)

    def _baseline(self, users: Ids | int, items: Ids | int) -> Values:
        return self._source.mean + self._user_biases[users] + self._item_biases[items]

    def _correction(
        self, user: Profile, item: Profile, sums: Iterable[tuple[Values, Values]]
    ) -> Values:
        total = self._intercept
        found = features(self._terms, user, item, sums, self._typical)
        for weight, feature in zip(self._weights, found, strict=True):
            total += weight * feature
        return self._source.unit * total

    def _profiles_of_one(self, user: int, item: int) -> tuple[Profile, Profile]:
        users, items = self._source.users, self._source.items
        return Profile(*users[:, user].tolist()), Profile(*items[:, item].tolist())

    def score(self, users: Ids, items: Ids, n_threads: int | None) -> Results:
        require_memory(_BYTES_PER_PAIR * len(users), f"Scoring {len(users):,} pairs")
        source, results = self._source, np.zeros((len(users), 1), RESULT)
        results["used"][:, 0] = np.where(
            users < 0, UNKNOWN_USER, np.where(items < 0, UNKNOWN_ITEM, UNCOUNTED)
        )
        estimates = results["estimate"][:, 0]
        estimates[:] = self._baseline(users, items)
        estimates[(users & items) < 0] = np.nan
        known = (users | items) >= 0
        users, items = users[known], items[known]
        estimates[known] += self._correction(
            Profile(*source.users.take(users, axis=1)),
            Profile(*source.items.take(items, axis=1)),
            source.sums(users, items, n_threads),
        )
        return results

    def score_one(self, user: int, item: int) -> tuple[float, int, int]:
        estimate = float(self._baseline(user, item))
        if user < 0:
            return estimate if item >= 0 else math.nan, UNKNOWN_USER, 0
        if item < 0:
            return estimate, UNKNOWN_ITEM, 0
        sums = self._source.sums_of_one(user, item)
        return estimate + self._correction(*self._profiles_of_one(user, item), sums), UNCOUNTED, 0

    def for_histories(self, histories: CSR) -> "BlendEngine":
        return BlendEngine(self._source.for_histories(histories), self._blend)

    def trace(self, user: int, item: int) -> tuple[float, float, list[Contribution]]:
        estimate = self.score_one(user, item)[0]
        if user < 0 or item < 0:
            return estimate, estimate, []
        profiles = self._profiles_of_one(user, item)
        sums = list(self._source.sums_of_one(user, item))
        pools = [pool for term in self._terms for pool in term.pools]
        # The estimate is linear in each pool's weighted sum of residuals.
        at_rest = [
            (total * pool.of_biases, weight)
            for pool, (total, weight) in zip(pools, sums, strict=True)
        ]
        level = self._correction(*profiles, at_rest)
        slopes = (
            self._correction(*profiles, [*at_rest[:n], (total + 1, weight), *at_rest[n + 1 :]])
            - level
            for n, (total, weight) in enumerate(at_rest)
        )
        contributions = []
        for scorer in self._source.scorers:
            contributions += self._contributions(scorer, user, item, slopes)
        return estimate, float(self._baseline(user, item)) + level, contributions

    def _contributions(
        self, scorer: TermScorer, user: int, item: int, slopes: Iterator[float]
    ) -> list[Contribution]:
        """One per neighbour, over all the term's pools of residuals."""
        term, panel = scorer.term, scorer.panel
        rated = (
            panel.oriented.y.row(item)
            if term.user_based
            else self._source.user_side.ratings.row(user)
        )
        rating_of = dict(zip(*(column.tolist() for column in rated), strict=True))
        shares: dict[tuple[int, float], float] = {}
        pooled = scorer.kernel.traces(*panel.oriented.switch(user, item))
        for pool, source, slope in zip(term.pools, pooled, slopes, strict=False):
            for similarity, weight, _, residual, place, _ in source.tolist():
                if weight and not pool.of_biases:
                    key = int(panel.members[place]), similarity
                    shares[key] = shares.get(key, 0.0) + slope * weight * residual
        return [
            Contribution(term.name, term.user_based, x, similarity, rating_of[x], False, share)
            for (x, similarity), share in shares.items()
        ]
