"""The ways to centre ratings. Each returns a factory, since a new user needs its own offsets."""

from collections.abc import Callable

import numpy as np

from ..data._csr import CSR
from ..data.oriented import OrientedRatings
from ..runtime.arrays import Floats
from ._scorer import Rule

# Takes the lists of the queries and those of y. Either may be the histories of new users.
RuleFactory = Callable[[CSR, CSR], Rule]


def weighted_mean(oriented: OrientedRatings, min_k: int) -> RuleFactory:
    zeros = np.zeros(oriented.x.n_rows)
    return lambda queries, y: Rule((zeros, np.zeros(queries.n_rows), np.zeros(y.n_rows)), min_k)


def mean_centred(
    oriented: OrientedRatings, min_k: int, means: Floats, falls_back: bool
) -> RuleFactory:
    return lambda queries, y: Rule(
        _means(oriented, means, queries, y), min_k, falls_back=falls_back
    )


def z_scored(
    oriented: OrientedRatings, min_k: int, means: Floats, sigmas: Floats, overall: float
) -> RuleFactory:
    def rule(queries: CSR, y: CSR) -> Rule:
        scales = sigmas, sigmas if queries is oriented.x else usable_sigmas(queries, overall)
        return Rule(_means(oriented, means, queries, y), min_k, scales=scales, falls_back=True)

    return rule


def baseline_centred(oriented: OrientedRatings, min_k: int) -> RuleFactory:
    return lambda queries, y: Rule(
        (oriented.biases(oriented.x), oriented.biases(queries), oriented.biases(y)),
        min_k,
        mean=oriented.baselines().mean,
        falls_back=True,
        answers_unknown=True,
        user_based=oriented.user_based,
    )


def usable_sigmas(csr: CSR, overall: float) -> Floats:
    """Standard deviations, with the overall one in place of 0, or 1 if no rating differs."""
    noise = 1e-12 * np.abs(csr.means)
    return np.where(csr.stds > noise, csr.stds, np.where(overall > noise, overall, 1.0))


def _means(
    oriented: OrientedRatings, means: Floats, queries: CSR, y: CSR
) -> tuple[Floats, Floats, Floats]:
    return means, means if queries is oriented.x else queries.means, np.zeros(y.n_rows)
