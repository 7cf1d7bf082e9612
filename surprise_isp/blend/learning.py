"""Learns the blend on held-out training ratings, so that no rating informs its own features."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..data.baselines import BaselineOptions
from ..data.oriented import OrientedRatings
from ..data.ratings import Ratings
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Flags, Floats, Ids
from .examples import Round, n_rounds, questions, rounds
from .factors import N_MORE_SWEEPS, N_SWEEPS, Factors, learn_factors
from .features import FeatureSource, UserFeatures, residuals_of
from .model import Blend
from .ridge import Examples, fit_weights
from .terms import FEATURE_TERMS, POOL_TERMS, WEIGHTS_SHAPE

# An example with a short history repeats a rating that is an example already.
_SHORT_WEIGHT = 0.5
_STRAY_WEIGHT, _MOST_LATEST = 0.02, 30
# For the progress bar: the rest of a round takes about as long as this many sweeps.
_ROUND_STEPS = 8


class Lesson(NamedTuple):
    examples: Examples
    typical: Floats
    factors: Factors
    # Flags the examples that were asked again as if their user were unknown.
    as_strangers: Flags


def n_steps(ratings: Ratings) -> int:
    return n_rounds(ratings.by_user.n_entries) * (N_SWEEPS + _ROUND_STEPS) + N_MORE_SWEEPS


@dataclass(frozen=True, eq=False)
class Learner:
    """Only the features of `terms` get a weight. `advance` is told of each of the `n_steps`."""

    ratings: Ratings
    terms: Collection[str]
    baseline_options: BaselineOptions
    seed: int
    n_threads: int | None
    advance: Callable[[int], object] = int

    def learn(self, oriented: OrientedRatings) -> Blend:
        """`oriented` has all the ratings, item-based."""
        rng, found, strangers, latest = np.random.default_rng(self.seed), [], [], None
        for each in rounds(self.ratings, rng):
            latest = self.learn_round(each, latest.typical if latest else None, rng)
            found.append(latest.examples)
            strangers.append(latest.as_strangers)
            self.advance(_ROUND_STEPS)
        residuals = residuals_of(oriented, self.ratings.unit)
        start = latest.factors if latest else None
        factors = learn_factors(residuals, self.seed, self.n_threads, self.advance, start)
        weights = np.zeros(WEIGHTS_SHAPE)
        if latest is None or not any(examples.weights.any() for examples in found):
            return Blend(weights, np.ones(len(POOL_TERMS)), factors, 0.0)
        examples = Examples(*map(np.concatenate, zip(*found, strict=True)))
        used = [term is None or term in self.terms for term in FEATURE_TERMS]
        if not all(used):
            examples = examples._replace(features=examples.features[:, used])
        weights[used] = fit_weights(examples, self.n_threads)
        rows = np.concatenate(strangers)
        trust = _trust(Examples._make(each[rows] for each in examples), weights[used])
        return Blend(weights, latest.typical, factors, trust)

    def learn_round(
        self, held_out: Round, typical: Floats | None, rng: "np.random.Generator"
    ) -> Lesson:
        """The pools' typical weights are those given, or else the round's own."""
        whole, unit = self.ratings, self.ratings.unit
        kept, asked = whole.by_user.only(~held_out.hidden), whole.by_user.only(held_out.asked)
        rest = Ratings(kept, kept.transposed(), whole.users, whole.items, whole.scale)
        oriented = OrientedRatings(rest, False, cache(partial(self.baseline_options.fit, rest)))
        residuals = residuals_of(oriented, unit)
        factors = learn_factors(residuals, self.seed, self.n_threads, self.advance)
        source = FeatureSource(oriented, residuals, factors, unit, CacheBudget(0))

        owners = asked.per_entry(np.arange(asked.n_rows, dtype=np.int32))
        histories, rows, behind = questions(kept, owners, rng)
        items = np.where(rest.by_item.sizes[asked.indices] > 0, asked.indices, np.int32(-1))[behind]
        weights = np.where(np.arange(len(rows)) < len(owners), 1, _SHORT_WEIGHT) * (
            (rows & items) >= 0
        )
        if held_out.latest is not None:
            is_latest = held_out.latest[held_out.asked]
            weights *= _worth_over_time(owners, is_latest, rest, asked.indices)[behind]
        features = UserFeatures(source, oriented.history_side(histories), self.n_threads)
        sums = features.sums(rows, items, self.n_threads)
        if typical is None:
            typical = np.array(
                [_typical(pool[: len(owners)]) for each in sums for pool in each["weight"].T]
            )
        described, gates, leads = features.kernel(typical, np.zeros(WEIGHTS_SHAPE)).examples(
            rows, items, *sums
        )
        misses = (asked.data[behind] - source.mean) / unit - leads
        examples = Examples(described, gates, misses, weights, owners[behind])
        return Lesson(
            examples, typical, factors, (rows < 0) & (np.arange(len(rows)) >= len(owners))
        )


def _trust(strangers: Examples, weights: Floats) -> float:
    """How much of the blend's correction to the item's bias an unknown user gets, from 0 to 1.

    The blend learns much about unknown users from those with a single rating, who are unlike the
    newcomers that go on to give most ratings. So this is the regression slope of the misses on the
    corrections for users drawn by their ratings, less two standard errors clustered by user.
    """
    corrections = np.einsum("nf,fg,ng->n", strangers.features, weights, strangers.gates)
    weighted = strangers.weights * corrections
    if not (spread := (weighted * corrections).sum()):
        return 0.0
    slope = (weighted * strangers.misses).sum() / spread
    by_user = np.bincount(strangers.users, weighted * (strangers.misses - slope * corrections))
    return float(np.clip(slope - 2 * np.sqrt((by_user**2).sum()) / spread, 0, 1))


def _worth_over_time(users: Ids, is_latest: Flags, rest: Ratings, items: Ids) -> Floats:
    """How much each example says about the future.

    An id that is unknown by chance is an obscure one, unlike those that will arrive. The latest
    ratings show what new items are like, but they come from few users, so each has a limited say.
    """
    per_user = np.bincount(users, is_latest)[users]
    worth = np.where(is_latest, np.minimum(1, _MOST_LATEST / np.maximum(per_user, 1)), 1.0)
    by_chance = (rest.by_user.sizes[users] == 0) | ((rest.by_item.sizes[items] == 0) & ~is_latest)
    return np.where(by_chance, _STRAY_WEIGHT * worth, worth)


def _typical(weights: Floats) -> float:
    above_noise = weights[weights > 1e-40]
    return float(np.median(above_noise)) if len(above_noise) else 1.0
