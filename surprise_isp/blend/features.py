"""Everything that the blend's features are made from, for one set of ratings."""

import numpy as np

from ..data._csr import CSR
from ..data.oriented import OrientedRatings, Side
from ..runtime._cache import CacheBudget, ScratchPool
from ..runtime.arrays import Floats, Ids, Singles
from ..runtime.threads import run_blocks
from ..scoring._scorer import RESULT
from ..scoring.engine import Results, score_pairs
from ..similarity.co_rating._traversal import centred
from ._blend import BlendKernel, PoolScorer
from ._factors import ITEM_BIAS, USER_BIAS, WIDTH, fold_in
from .factors import Factors, Residuals
from .panel import NeighbourPanel
from .terms import ITEM_SIDE, USER_SIDE, profiles


def less_baselines(side: Side, other: Side, mean: float, unit: float) -> CSR:
    found = centred(side.ratings, side.biases(), mean + other.biases(), 1e-9 * unit)
    np.divide(found.data, unit, out=found.data)
    return found


def residuals_of(oriented: OrientedRatings, unit: float) -> Residuals:
    """The ratings less their baselines, in standard deviations. `oriented` is item-based."""
    users, items, mean = oriented.y_side, oriented.x_side, oriented.baselines().mean
    return Residuals(
        less_baselines(users, items, mean, unit), less_baselines(items, users, mean, unit)
    )


class FeatureSource:
    """What does not depend on the users who are asked about."""

    def __init__(
        self,
        oriented: OrientedRatings,
        residuals: Residuals,
        factors: Factors,
        unit: float,
        cache: CacheBudget,
    ) -> None:
        self.oriented, self.residuals, self.factors = oriented, residuals, factors
        self.mean, self.unit, self.cache = oriented.baselines().mean, unit, cache
        self.panels = (
            NeighbourPanel(ITEM_SIDE, oriented, residuals.by_user, unit),
            NeighbourPanel(USER_SIDE, oriented.flipped(), residuals.by_item, unit),
        )
        self.item_rows = self.panels[0].rows(oriented.x, residuals.by_item, cache)
        self.item_profiles = profiles(oriented.x_side, oriented.y_side, unit)
        self.item_factors: Singles = np.zeros((len(factors.items) + 1, WIDTH), np.float32)
        self.item_factors[:-1], self.item_factors[-1, USER_BIAS] = factors.items[:, :WIDTH], 1
        self.scratches: tuple[ScratchPool[object], ScratchPool[object]] = (
            ScratchPool(),
            ScratchPool(),
        )


class UserFeatures:
    """The rest, for the trainset's users or for histories."""

    def __init__(self, source: FeatureSource, users: Side, n_threads: int | None) -> None:
        self.source, self.ratings = source, users.ratings
        items, (of_items, of_users) = source.oriented.x_side, source.panels
        if users.is_history:
            self.residuals = less_baselines(users, items, source.mean, source.unit)
            selves = np.full(users.ratings.n_rows, -1, np.int32)
            neighbours = of_items.among_members(self.residuals)
        else:
            self.residuals, selves = source.residuals.by_user, of_users.places
            neighbours = of_items.y_residuals
        user_rows = of_users.rows(users.ratings, self.residuals, source.cache)
        parts = (
            (neighbours, source.item_rows, of_items.places),
            (of_users.y_residuals, user_rows, selves),
        )
        self.scorers = [
            PoolScorer(panel.spec.pools, scratches, *part, panel.biases, panel.kl_groups)
            for panel, scratches, part in zip(source.panels, source.scratches, parts, strict=True)
        ]
        self.profiles = profiles(users, items, source.unit)
        self.priors = source.factors.user_priors(users.ratings, n_threads)
        # Solved for each user when first needed. Threads that both do so write the same values.
        self.factors: Floats = np.zeros((users.ratings.n_rows + 1, WIDTH))
        self.solved = np.zeros(len(self.factors), np.bool_)
        self.factors[-1, ITEM_BIAS], self.solved[-1] = 1, True

    def solve(self, users: Ids, n_threads: int | None) -> None:
        chosen, model = np.unique(users[~self.solved[users]]), self.source.factors

        def work(start: int, stop: int) -> None:
            job = self.residuals, model.items, self.priors, model.penalties[0], ITEM_BIAS
            fold_in(*job, chosen[start:stop], self.factors)

        run_blocks(work, len(chosen), n_threads)
        self.solved[chosen] = True

    def sums(self, users: Ids, items: Ids, n_threads: int | None) -> tuple[Results, Results]:
        """The pools between items and those between users; all 0 where an id is unknown."""
        self.solve(users, n_threads)
        known = (users | items) >= 0
        found = []
        for scorer, pair in zip(self.scorers, ((items, users), (users, items)), strict=True):
            if known.all():
                found.append(score_pairs(scorer, *pair, n_threads))
            else:
                found.append(np.zeros((len(users), scorer.n_ks), RESULT))
                found[-1][known] = score_pairs(scorer, pair[0][known], pair[1][known], n_threads)
        return found[0], found[1]

    def kernel(self, typical: Floats, weights: Floats, stranger_trust: float = 1.0) -> BlendKernel:
        source = self.source
        tables = (self.profiles, source.item_profiles), (self.factors, source.item_factors)
        return BlendKernel(
            self.scorers, *tables, typical, weights, stranger_trust, source.mean, source.unit
        )
