"""A metric as the ratio of two sums, kept by bundle of users so that users can be resampled."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.ids import RawId
from ..runtime.arrays import Floats, Positions
from .catalog import METRICS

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
    return {
        name: float(ratio(name, numerators.sum(), denominators.sum(), if_empty))
        for name, (numerators, denominators) in sums.items()
    }
