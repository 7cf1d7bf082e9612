"""The users, or the items, as candidates for neighbours."""

import numpy as np

from ..data._csr import CSR
from ..data.oriented import OrientedRatings, Side
from ..data.ratings import Ratings
from ..runtime.arrays import Floats, Ids
from ..similarity._co_rating import centred

# The candidates that an average rating may meet. Without a bound, time grows with users squared.
MOST_MET = 2000


def residuals(oriented: OrientedRatings, side: Side, other: Side, unit: float) -> CSR:
    """The ratings less their baselines, in standard deviations. `other` is the other side."""
    offsets = oriented.baselines().mean + other.biases()
    found = centred(side.ratings, side.biases(), offsets, 1e-9 * unit)
    np.divide(found.data, unit, out=found.data)
    return found


def _panel(oriented: OrientedRatings) -> Ids | None:
    """The most active x's that `MOST_MET` allows, ascending; or None if it allows all."""
    budget, sizes = MOST_MET * oriented.x.n_entries, oriented.y.sizes.astype(np.float64)
    if (sizes * sizes).sum() <= budget:
        return None
    costs = oriented.x.with_data(sizes[oriented.x.indices]).means * oriented.x.sizes
    order = np.argsort(-oriented.x.sizes, kind="stable")
    count = np.searchsorted(np.cumsum(costs[order]), budget)
    return np.sort(order[:count]).astype(np.int32)


class NeighbourPanel:
    """The candidates' ratings and residuals, numbered by their place in `members`."""

    def __init__(
        self, oriented: OrientedRatings, x_residuals: CSR, y_residuals: CSR, unit: float
    ) -> None:
        self.oriented, self.x_residuals = oriented, x_residuals
        panel = _panel(oriented)
        self.members = np.arange(oriented.x.n_rows, dtype=np.int32) if panel is None else panel
        # Each x's place among the members, or -1.
        self.places = np.full(oriented.x.n_rows, -1, np.int32)
        self.places[self.members] = np.arange(len(self.members))
        self.biases: Floats = oriented.x_side.biases()[self.members] / unit
        self.of_ratings = self._oriented(oriented.x, oriented.y, panel)
        self.of_residuals = self._oriented(x_residuals, y_residuals, panel)

    def _oriented(self, x: CSR, y: CSR, panel: Ids | None) -> OrientedRatings:
        if panel is not None:
            x = x.take(panel)
            y = x.transposed()
        whole = self.oriented.ratings
        ratings = Ratings(*self.oriented.switch(x, y), whole.users, whole.items, whole.scale)
        return OrientedRatings(ratings, self.oriented.user_based, self.oriented.baselines)

    def among_members(self, y_ratings: CSR) -> CSR:
        """Lists of new y's, with only their entries for members."""
        places = self.places[y_ratings.indices]
        kept = places >= 0
        offsets = np.append(0, kept.cumsum())[y_ratings.indptr].astype(np.int64)
        return CSR(offsets, places[kept], y_ratings.data[kept], len(self.members))
