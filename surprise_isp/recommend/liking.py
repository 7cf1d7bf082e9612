"""The chance that a user likes an item that they pick."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats


class Liking(NamedTuple):
    """A logistic curve over an estimate's lead on the user's mean, and over the item's taste."""

    lead_slope: float
    taste_slope: float
    offset: float = 0.0

    def chance(self, leads: Floats, tastes: Floats) -> Floats:
        odds = self.lead_slope * leads + self.taste_slope * tastes + self.offset
        chances: Floats = 1 / (1 + np.exp(np.minimum(-odds, 300)))
        return chances


# For estimates that say little about how the user rated similar items, as ISP's do.
BY_ITEM_BIAS = Liking(1.5, 1.0)
# For estimates that have weighed those ratings already.
BY_TASTE = Liking(2.4, 0.15, 0.5)
