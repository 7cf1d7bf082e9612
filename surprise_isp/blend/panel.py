"""The users, or the items, that may serve as neighbours."""

from collections.abc import Sequence

import numpy as np

from ..data._baselines import best_biases
from ..data._csr import CSR
from ..data.oriented import OrientedRatings
from ..data.ratings import Ratings
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Ids
from ..similarity._kernel import Groups, RowCache
from ._paired import PairedKernel
from .terms import SideSpec

# So much work is allowed whatever the number of ratings, so that small sets keep all neighbours.
FREE_WORK = 30_000_000
# Comparing two histograms takes about this share of the time that a co-rating takes.
_HISTOGRAM_COST = 0.1


def _members(oriented: OrientedRatings, spec: SideSpec) -> Ids | None:
    """The most active x's that the bound allows, ascending; or None if it allows all."""
    x, sizes = oriented.x, oriented.y.sizes.astype(np.float64)
    budget = max(FREE_WORK, spec.most_met * x.n_entries)
    # Only the users' KL measure compares everyone with everyone.
    overhead = _HISTOGRAM_COST * x.n_rows if spec.user_based else 0
    if (sizes * sizes).sum() + overhead * x.n_rows <= budget:
        return None
    costs = (x.means - best_biases(x, 0, sizes, 0)) * x.sizes + overhead
    order = np.argsort(-x.sizes, kind="stable")
    count = np.searchsorted(np.cumsum(costs[order]), budget)
    return np.sort(order[: max(1, int(count))]).astype(np.int32)


class NeighbourPanel:
    """Neighbours are numbered by their place in `members`. `residuals` are those of x and of y."""

    def __init__(
        self, spec: SideSpec, oriented: OrientedRatings, residuals: Sequence[CSR], unit: float
    ) -> None:
        self.spec, chosen = spec, _members(oriented, spec)
        self.members = np.arange(oriented.x.n_rows, dtype=np.int32) if chosen is None else chosen
        # Each x's place among the members, or -1.
        self.places = np.full(oriented.x.n_rows, -1, np.int32)
        self.places[self.members] = np.arange(len(self.members))
        self.biases = oriented.x_side.biases()[self.members] / unit
        self.y_residuals = residuals[1]
        if chosen is not None:
            self.y_residuals = residuals[0].take(chosen).transposed()
            # The KL measures read only the statistics of y, which stay those of all its ratings.
            whole = oriented.ratings
            both = oriented.switch(oriented.x.take(chosen), oriented.y)
            ratings = Ratings(*both, whole.users, whole.items, whole.scale)
            oriented = OrientedRatings(ratings, oriented.user_based, oriented.baselines)
        self._kl, self._groups = spec.kl.build(oriented), Groups.singletons(len(self.members))

    def rows(self, ratings: CSR, residuals: CSR, cache: CacheBudget) -> tuple[RowCache, RowCache]:
        """The similarities of those queries to the members."""
        oriented = self._kl.oriented
        paired = PairedKernel(residuals, self.y_residuals, self._groups, oriented.x.sizes)
        kl = self._kl.kernel_for(oriented.history_side(ratings))
        return RowCache(paired, cache), RowCache(kl, cache)

    def among_members(self, y_rows: CSR) -> CSR:
        """Rows of y's, with only their entries for members."""
        if len(self.members) == len(self.places):
            return y_rows
        kept = y_rows.only_columns(self.places >= 0)
        return CSR(kept.indptr, self.places[kept.indices], kept.data, len(self.members))
