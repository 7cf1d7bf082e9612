"""The users, or the items, as candidates for neighbours."""

import numpy as np

from ..data._lists import Lists
from ..data.ratings import Ratings
from ..data.view import View
from ..runtime.arrays import Floats, Ids
from ..similarity._co_rating import centred

# The candidates that an average rating may meet. Without a bound, time grows with users squared.
MOST_MET = 2000


def residuals(view: View, lists: Lists, other: Lists, unit: float) -> Lists:
    """The ratings less their baselines, in standard deviations. `other` is the other side."""
    offsets = view.baselines().mean + view.biases(other)
    found = centred(lists, view.biases(lists), offsets, 1e-9 * unit)
    np.divide(found.value, unit, out=found.value)
    return found


def _panel(view: View) -> Ids | None:
    """The most active x's that `MOST_MET` allows, ascending; or None if it allows all."""
    budget, sizes = MOST_MET * view.x.n_entries, view.y.sizes.astype(np.float64)
    if (sizes * sizes).sum() <= budget:
        return None
    costs = view.x.with_values(sizes[view.x.index]).means * view.x.sizes
    order = np.argsort(-view.x.sizes, kind="stable")
    count = np.searchsorted(np.cumsum(costs[order]), budget)
    return np.sort(order[:count]).astype(np.int32)


class Side:
    """Views of the candidates' ratings and residuals, which number them by place in `members`."""

    def __init__(self, view: View, x_residuals: Lists, y_residuals: Lists, unit: float) -> None:
        self.view, self.x_residuals = view, x_residuals
        panel = _panel(view)
        self.members = np.arange(view.x.n_rows, dtype=np.int32) if panel is None else panel
        # Each x's place among the members, or -1.
        self.places = np.full(view.x.n_rows, -1, np.int32)
        self.places[self.members] = np.arange(len(self.members))
        self.biases: Floats = view.biases(view.x)[self.members] / unit
        self.of_ratings = self._view(view.x, view.y, panel)
        self.of_residuals = self._view(x_residuals, y_residuals, panel)

    def _view(self, x: Lists, y: Lists, panel: Ids | None) -> View:
        if panel is not None:
            x = x.take(panel)
            y = x.transposed()
        whole = self.view.ratings
        ratings = Ratings(*self.view.switch(x, y), whole.users, whole.items, whole.scale)
        return View(ratings, self.view.user_based, self.view.baselines)

    def among_members(self, y_lists: Lists) -> Lists:
        """Lists of new y's, with only their entries for members."""
        places = self.places[y_lists.index]
        kept = places >= 0
        offsets = np.append(0, kept.cumsum())[y_lists.offsets].astype(np.int64)
        return Lists(offsets, places[kept], y_lists.value[kept], len(self.members))
