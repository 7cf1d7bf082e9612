"""The ways to centre ratings. Each returns a factory, since a new user needs its own offsets."""

from collections.abc import Callable

import numpy as np

from ..data._csr import CSR
from ..data.baselines import Baselines
from ..data.oriented import OrientedRatings, Side
from ..runtime.arrays import Floats
from ._scorer import Rule

# Takes the queries and y. Either may be the histories of new users.
RuleFactory = Callable[[Side, Side], Rule]


def weighted_mean(n_x: int, min_k: int) -> RuleFactory:
    zeros = np.zeros(n_x)
    return lambda queries, y: Rule((zeros, _zeros(queries), _zeros(y)), min_k)


def mean_centred(means: Floats, min_k: int, falls_back: bool) -> RuleFactory:
    return lambda queries, y: Rule(_means(means, queries, y), min_k, falls_back=falls_back)


def z_scored(means: Floats, sigmas: Floats, overall: float, min_k: int) -> RuleFactory:
    def rule(queries: Side, y: Side) -> Rule:
        scales = sigmas, usable_sigmas(queries.ratings, overall) if queries.is_history else sigmas
        return Rule(_means(means, queries, y), min_k, scales=scales, falls_back=True)

    return rule


def baseline_centred(oriented: OrientedRatings, baselines: Baselines, min_k: int) -> RuleFactory:
    of_x, of_y = oriented.switch(baselines.users, baselines.items)

    def biases(side: Side, in_trainset: Floats) -> Floats:
        return baselines.of_newcomers(side.ratings) if side.is_history else in_trainset

    return lambda queries, y: Rule(
        (of_x, biases(queries, of_x), biases(y, of_y)),
        min_k,
        mean=baselines.mean,
        falls_back=True,
        answers_unknown=True,
        user_based=oriented.user_based,
    )


def usable_sigmas(csr: CSR, overall: float) -> Floats:
    """Standard deviations, with the overall one in place of 0, or 1 if no rating differs."""
    noise = 1e-12 * np.abs(csr.means)
    return np.where(csr.stds > noise, csr.stds, np.where(overall > noise, overall, 1.0))


def _zeros(side: Side) -> Floats:
    return np.zeros(side.ratings.n_rows)


def _means(means: Floats, queries: Side, y: Side) -> tuple[Floats, Floats, Floats]:
    return means, queries.ratings.means if queries.is_history else means, _zeros(y)
