"""Whether a difference is real: a paired bootstrap over users."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats
from .metric_sums import METRICS, Sums, ratio
from .results import Differences, Record, Variant

_N_RESAMPLES = 1000
# With fewer users than this, a bootstrap's interval is much too narrow.
_FEWEST_USERS = 20


class _Resampled(NamedTuple):
    """One variant's metric: first on the users as they are, and then on each resample."""

    values: Floats
    n_users: int


def paired_differences(by_fold: Mapping[Variant, Sequence[Sums]]) -> Differences:
    """Each variant's difference from the best, in every metric.

    Every variant and fold gets the same resamples of users, since a user is in several folds.
    """
    in_use = [pair[1] > 0 for folds in by_fold.values() for sums in folds for pair in sums.values()]
    used = np.flatnonzero(np.any(in_use, axis=0))
    if not len(used):
        return Differences()
    weights = _weights(len(used), _N_RESAMPLES if len(by_fold) > 1 else 0)
    by_metric: dict[str, dict[Variant, _Resampled]] = {}
    for variant, folds in by_fold.items():
        # Metrics x (numerator, denominator) x folds x bundles.
        sums = np.stack([[each[metric] for metric in folds[0]] for each in folds], 2)[..., used]
        for metric, own, totals in zip(folds[0], sums, _totals(sums, weights), strict=True):
            values = _mean_over_folds(ratio(metric, totals[0], totals[1], math.nan))
            if not math.isnan(values[0]):
                n_users = int(own[1].any(axis=0).sum())
                by_metric.setdefault(metric, {})[variant] = _Resampled(values, n_users)
    return Differences(row for each in by_metric.items() for row in _from_best(*each))


def _weights(size: int, n_resamples: int) -> Floats:
    """How often each bundle is drawn in each resample. The first column is the sample itself."""
    rng, weights = np.random.default_rng(0), np.ones((1 + n_resamples, size))
    for row, draws in zip(weights[1:], rng.integers(size, size=(n_resamples, size)), strict=True):
        row[:] = np.bincount(draws, minlength=size)
    return weights.T


def _totals(sums: Floats, weights: Floats) -> Floats:
    # On this grid every partial sum is exact, so BLAS and its threads cannot change a result.
    bound = len(weights) * sums.max(axis=-1, keepdims=True)
    step = np.ldexp(1.0, np.frexp(bound)[1] - 52)
    totals: Floats = (np.rint(sums / step) * step).reshape(-1, len(weights)) @ weights
    return totals.reshape(*sums.shape[:-1], -1)


def _mean_over_folds(values: Floats) -> Floats:
    """Over those that have a value."""
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)
    return means


def _from_best(metric: str, resampled: dict[Variant, _Resampled]) -> list[Record]:
    choose = min if METRICS[metric].lower_is_better else max
    best = choose(resampled, key=lambda variant: resampled[variant].values[0])
    rows = []
    for variant, (values, n_users) in resampled.items():
        difference = values - resampled[best].values
        low = high = 0.0 if variant == best else math.nan
        if variant != best and min(n_users, resampled[best].n_users) >= _FEWEST_USERS:
            low, high = np.nanpercentile(difference[1:], [2.5, 97.5]).tolist()
        rows.append(
            {
                "algorithm": variant[0],
                "k": variant[1],
                "metric": metric,
                "best": best[0],
                "best_k": best[1],
                "difference": float(difference[0]),
                "low": low,
                "high": high,
                "distinguishable": low > 0 or high < 0,
            }
        )
    return rows
