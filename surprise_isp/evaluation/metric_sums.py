"""The metrics by name. Most are ratios of two sums, kept by bundle of users for the bootstrap."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.ids import RawId
from ..runtime.arrays import Floats, Positions


class Metric(NamedTuple):
    label: str
    lower_is_better: bool = False
    of_lists: bool = False
    # Whether it is the square root of a mean.
    root: bool = False
    # Whether it only describes the lists. Random ones would have the highest novelty.
    descriptive: bool = False

    def can_be_best(self, value: float) -> bool:
        """A score of 0 is never the best, even where nothing is higher."""
        return not self.descriptive and (self.lower_is_better or value > 0)


METRICS = {
    "mae": Metric("MAE", lower_is_better=True),
    "rmse": Metric("RMSE", lower_is_better=True, root=True),
    "precision": Metric("Precision"),
    "recall": Metric("Recall"),
    "f1": Metric("F1"),
    "rsp": Metric("RSP"),
    "rpp": Metric("RPP"),
    "mae_successful": Metric("MAE, successes only", lower_is_better=True),
    "rmse_successful": Metric("RMSE, successes only", lower_is_better=True, root=True),
    "ndcg": Metric("nDCG@n", of_lists=True),
    "precision_at_n": Metric("Precision@n", of_lists=True),
    "recall_at_n": Metric("Recall@n", of_lists=True),
    "coverage": Metric("Coverage", of_lists=True),
    "novelty": Metric("Novelty", of_lists=True, descriptive=True),
    "fit_time": Metric("Fit (s)", lower_is_better=True),
    "test_time": Metric("Test (s)", lower_is_better=True),
    "time": Metric("Time (s)", lower_is_better=True),
}


# Resampling random bundles is as valid as resampling single users, and its cost is bounded.
N_BUNDLES = 1000

# By metric, what each rating or each user adds to its numerator and to its denominator.
Parts = dict[str, tuple[NDArray[Any], NDArray[Any]]]
# By metric, a row of numerators and a row of denominators, with a column per bundle.
Sums = dict[str, Floats]


def bundles_of(users: list[RawId]) -> Positions:
    """A user's bundle follows from their id, so it is the same in every fold and process."""
    texts = (str(user).encode(errors="replace") for user in users)
    return np.fromiter(map(zlib.crc32, texts), np.int64, len(users)) % N_BUNDLES


def add_up(parts: Parts, bundles: Positions, rows: NDArray[Any] | slice = slice(None)) -> Sums:
    bundles = bundles[rows]
    return {
        name: np.array([np.bincount(bundles, part[rows], N_BUNDLES) for part in pair], np.float64)
        for name, pair in parts.items()
    }


def ratio(name: str, numerator: Floats, denominator: Floats, if_empty: float) -> Floats:
    quotient = np.where(np.isnan(numerator), np.nan, if_empty)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return np.sqrt(quotient) if METRICS[name].root else quotient


def figures(sums: Sums, if_empty: float = 0.0) -> dict[str, float]:
    """`if_empty` is a score with nothing to count. An error or a novelty of nothing is NaN."""
    found = {}
    for name, (numerators, denominators) in sums.items():
        is_score = not (METRICS[name].lower_is_better or METRICS[name].descriptive)
        empty = if_empty if is_score else np.nan
        found[name] = float(ratio(name, numerators.sum(), denominators.sum(), empty))
    return found
