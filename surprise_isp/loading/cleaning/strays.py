"""Finds values that are no ratings: markers for "not rated", typing errors and averages."""

from typing import Any

import numpy as np

from ...runtime.arrays import Floats, Ids

# Fewer ratings than this show no scale for a value to stand apart from.
_FEWEST, _SAMPLE, _MOST_STRAYS = 20, 200_000, 3


def find_stray(ratings: Floats) -> tuple[float, str] | None:
    """A value that is unlikely to be a rating, and why."""
    if len(ratings) < _FEWEST:
        return None
    sample = ratings[:: len(ratings) // _SAMPLE | 1]
    values, counts = np.unique(np.r_[sample, ratings.min(), ratings.max()], return_counts=True)
    for n in range(1, min(_MOST_STRAYS, len(values) - 2) + 1):
        for rest, stray in ((slice(-n), values[-n]), (slice(n, None), values[n - 1])):
            low, high = values[rest][[0, -1]]
            gap = max(stray - high, low - stray) / (high - low)
            far = gap >= (1 if len(values[rest]) > 2 else 3) and abs(stray) >= 9
            # A long tail of counts thins out before its gaps; a scale ends while still in use.
            ends = _fills_its_range(values[rest], counts[rest]) or (
                gap >= 3 and counts[rest][-1] > 9
            )
            if far and (stray < 0 or (stray > high and ends)) and counts[rest].sum() >= _FEWEST / 2:
                return stray, f"stands apart from the others, which run from {low:g} to {high:g}"
    if len(values) > 3 and values[0] == -1 and values[1] >= 0 and values[-1] >= 4:
        return -1, "is the only negative one"
    others = values != 0
    if 3 < others.sum() < len(values) and _fills_its_range(values[others], counts[others]):
        nearest = counts[others][np.abs(values[others]).argsort()[:2]]
        if counts[~others][0] > max(3 * nearest.max(), counts.sum() / 10, _FEWEST / 2):
            return 0, "towers over the values next to it"
    return None


def _fills_its_range(values: Floats, counts: Any) -> bool:
    """Whether the upper half of the range is well used, as that of counts is not."""
    return bool(counts[values > (values[0] + values[-1]) / 2].sum() >= max(counts.sum() / 5, 5))


def is_constant_per(codes: Ids, values: Floats) -> bool:
    """Whether many users or items come again, and always with the same value."""
    of_code = np.zeros(int(codes.max()) + 1)
    for rows in (slice(_SAMPLE), slice(None)):
        of_code[codes[rows]] = values[rows]
        if not np.array_equal(of_code[codes[rows]], values[rows], equal_nan=True):
            return False
    return len(codes) - len(of_code) >= _FEWEST and len(np.unique(of_code)) > 2
