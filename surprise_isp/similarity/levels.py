"""The rating levels that histogram measures count."""

import numpy as np

from ..data._csr import CSR
from ..data.ratings import Ratings
from ..runtime.arrays import Floats, Ids, Positions

MOST_LEVELS = 21
N_BINS = 10


def rating_levels(ratings: Ratings) -> Floats:
    """The steps of the scale; or else the distinct ratings; or else the centres of equal bins."""
    distinct = np.unique(ratings.by_user.data)
    lowest, highest = ratings.span if np.isfinite(ratings.span).all() else distinct[[0, -1]]
    if len(distinct) > MOST_LEVELS:
        centres: Floats = lowest + (np.arange(N_BINS) + 0.5) * ((highest - lowest) / N_BINS)
        return centres
    if len(distinct) > 1:
        steps = (np.append(distinct, highest) - lowest) / np.diff(distinct).min()
        if steps[-1] < MOST_LEVELS - 0.5 and np.abs(steps - steps.round()).max() < 1e-9:
            return np.linspace(lowest, highest, round(steps[-1]) + 1)
    return distinct


def level_codes(csr: CSR, levels: Floats) -> Ids:
    """Each rating's nearest level; one midway between two goes up."""
    edges = (levels[:-1] + levels[1:]) / 2 - 1e-9 * np.diff(levels)
    return edges.searchsorted(csr.data).astype(np.int32)


def level_counts(csr: CSR, levels: Floats) -> Positions:
    """How many ratings each row has at each level."""
    cells = csr.per_entry(np.arange(csr.n_rows) * len(levels)) + level_codes(csr, levels)
    return np.bincount(cells, minlength=csr.n_rows * len(levels)).reshape(-1, len(levels))
