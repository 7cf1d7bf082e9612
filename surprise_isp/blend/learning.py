"""Learns the blend on held-out training ratings, so that no rating informs its own features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ..data.baselines import BaselineOptions
from ..data.columns import RatingColumns
from ..data.oriented import OrientedRatings
from ..data.ratings import Ratings
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Floats, Positions
from .engine import Blend, features, n_weights
from .features import FeatureSource
from .terms import Profile, TermSpec

# A round holds out a tenth of the ratings. Rounds go on until there are enough examples.
_ROUNDS, _ENOUGH, _MOST_PER_ROUND = 10, 50_000, 100_000
# Divided by the root of the number of examples, which keeps a tiny trainset near its baseline.
_PENALTIES = np.logspace(3.5, 7.5, 17)
# Keeps a feature that hardly varies from being scaled up into a large one.
_LEAST_SPREAD = 0.05


def held_out_rows(n_ratings: int, rng: "np.random.RandomState") -> list[Positions]:
    size = min(-(-n_ratings // _ROUNDS), _MOST_PER_ROUND)
    order = rng.permutation(n_ratings).astype(np.int64, copy=False)
    starts = range(0, min(n_ratings, _ENOUGH) if n_ratings > 1 else 0, size)
    return [order[start : start + size].copy() for start in starts]


@dataclass(frozen=True, eq=False)
class Examples:
    """Held-out ratings: what their features are made from, and what the baseline missed."""

    users: Floats
    items: Floats
    sums: Floats
    misses: Floats


@dataclass(frozen=True, eq=False)
class Learner:
    ratings: Ratings
    terms: Sequence[TermSpec]
    baseline_options: BaselineOptions
    n_threads: int | None

    def examples(self, held_out: Positions) -> Examples:
        csr = self.ratings.by_user
        owners = csr.per_entry(np.arange(csr.n_rows, dtype=np.int32))
        table = RatingColumns(
            [*range(csr.n_rows)], [*range(csr.n_columns)], owners, csr.indices, csr.data
        )
        kept = np.ones(len(table), np.bool_)
        kept[held_out] = False
        rest = table.trainset(self.ratings.scale, kept).ratings
        users = rest.users.inner(owners[held_out].tolist())
        items = rest.items.inner(csr.indices[held_out].tolist())
        known = (users | items) >= 0
        users, items = users[known], items[known]

        oriented = OrientedRatings(rest, False, cache(partial(self.baseline_options.fit, rest)))
        source, biases = (
            FeatureSource(oriented, self.terms, self.ratings.unit, CacheBudget(0)),
            oriented.baselines(),
        )
        baselines = biases.mean + biases.users[users] + biases.items[items]
        sums = list(source.sums(users, items, self.n_threads))
        return Examples(
            source.users[:, users],
            source.items[:, items],
            np.array(sums).reshape(len(sums), 2, len(users)),
            (csr.data[held_out][known] - baselines) / self.ratings.unit,
        )

    def learn(self, rng: "np.random.RandomState") -> Blend:
        rounds = [
            self.examples(rows) for rows in held_out_rows(self.ratings.by_user.n_entries, rng)
        ]
        if not any(len(examples.misses) for examples in rounds):
            n_features, n_pools = n_weights(self.terms)
            return Blend(np.zeros(n_features), np.ones(n_pools))
        users, items, sums, misses = (
            np.concatenate(parts, axis=-1)
            for parts in zip(*(vars(examples).values() for examples in rounds), strict=True)
        )
        typical = [_typical(weights) for _, weights in sums]
        found = features(self.terms, Profile(*users), Profile(*items), map(tuple, sums), typical)
        return Blend(_ridge(np.array(list(found)), misses), np.array(typical))


def _typical(weights: Floats) -> float:
    above_noise = weights[weights > 1e-40]
    return float(np.median(above_noise)) if len(above_noise) else 1.0


def _ridge(columns: Floats, targets: Floats) -> Floats:
    """The intercept and the weights, at the penalty that generalised cross-validation prefers."""
    means = columns.mean(axis=1)
    scales = np.sqrt(columns.var(axis=1) + _LEAST_SPREAD**2)
    design = np.vstack([np.ones_like(targets), (columns - means[:, None]) / scales[:, None]])
    # BLAS would sum in an order that depends on its number of threads.
    gram = np.zeros((len(design), len(design)))
    for row, column in enumerate(design):
        gram[row, : row + 1] = np.einsum("fn,n->f", design[: row + 1], column)
    strengths, axes = np.linalg.eigh(gram)
    along = np.einsum("fa,f->a", axes, np.einsum("fn,n->f", design, targets))

    penalties = _PENALTIES[:, None] / np.sqrt(len(targets))
    solutions = along / (strengths + penalties)
    errors = (targets**2).sum() - (solutions * (2 * along - strengths * solutions)).sum(axis=1)
    freedom = len(targets) - (strengths / (strengths + penalties)).sum(axis=1)
    standardised = np.einsum("fa,a->f", axes, solutions[np.argmin(errors / freedom**2)])
    weights = standardised[1:] / scales
    return np.append(standardised[0] - (weights * means).sum(), weights)
