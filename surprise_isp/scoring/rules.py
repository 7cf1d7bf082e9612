"""The ways to centre ratings. Each returns a factory, since a new user needs its own offsets."""

from collections.abc import Callable

import numpy as np

from ..data._lists import Lists
from ..data.view import View
from ..runtime.arrays import Floats
from ._scorer import Rule

# Takes the lists of the queries and those of y. Either may be the histories of new users.
RuleFactory = Callable[[Lists, Lists], Rule]


def weighted_mean(view: View, min_k: int) -> RuleFactory:
    zeros = np.zeros(view.x.n_rows)
    return lambda queries, y: Rule((zeros, np.zeros(queries.n_rows), np.zeros(y.n_rows)), min_k)


def mean_centred(view: View, min_k: int, means: Floats, falls_back: bool) -> RuleFactory:
    return lambda queries, y: Rule(_means(view, means, queries, y), min_k, falls_back=falls_back)


def z_scored(view: View, min_k: int, means: Floats, sigmas: Floats, overall: float) -> RuleFactory:
    def rule(queries: Lists, y: Lists) -> Rule:
        scales = sigmas, sigmas if queries is view.x else usable_sigmas(queries, overall)
        return Rule(_means(view, means, queries, y), min_k, scales=scales, falls_back=True)

    return rule


def baseline_centred(view: View, min_k: int) -> RuleFactory:
    return lambda queries, y: Rule(
        (view.biases(view.x), view.biases(queries), view.biases(y)),
        min_k,
        mean=view.baselines().mean,
        falls_back=True,
        answers_unknown=True,
        user_based=view.user_based,
    )


def usable_sigmas(lists: Lists, overall: float) -> Floats:
    """Standard deviations, with the overall one in place of 0, or 1 if no rating differs."""
    noise = 1e-12 * np.abs(lists.means)
    return np.where(lists.stds > noise, lists.stds, np.where(overall > noise, overall, 1.0))


def _means(view: View, means: Floats, queries: Lists, y: Lists) -> tuple[Floats, Floats, Floats]:
    return means, means if queries is view.x else queries.means, np.zeros(y.n_rows)
