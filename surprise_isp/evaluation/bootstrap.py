"""Whether a difference is real: a paired bootstrap over users, and Holm's correction."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats
from .metric_sums import METRICS, Sums, ratio
from .results import Differences, Record, Variant

_N_RESAMPLES = 1000
# With fewer users, a few lucky hits decide a list metric, and the normal approximation fails.
FEWEST_USERS = 50
# The significance level, and its two-sided quantile of the normal distribution.
_ALPHA, _Z = 0.05, 1.959964
# A relative difference below this is rounding noise, however steady it is from user to user.
_ROUNDING = 1e-9


class _Resampled(NamedTuple):
    """One variant's metric: first on the users as they are, and then on each resample."""

    values: Floats
    n_users: int


class Bootstrap:
    """Every variant and fold gets the same resamples of users, since a user is in several folds."""

    def __init__(self, by_fold: Mapping[Variant, Sequence[Sums]]) -> None:
        self._by_metric: dict[str, dict[Variant, _Resampled]] = {}
        every = (pair for folds in by_fold.values() for sums in folds for pair in sums.values())
        used = np.flatnonzero(np.any([pair[1] > 0 for pair in every], axis=0))
        if not len(used):
            return
        weights = _weights(len(used), _N_RESAMPLES if len(by_fold) > 1 else 0)
        for variant, folds in by_fold.items():
            # Metrics x (numerator, denominator) x folds x bundles.
            sums = np.stack([[each[metric] for metric in folds[0]] for each in folds], 2)[..., used]
            for metric, own, totals in zip(folds[0], sums, _totals(sums, weights), strict=True):
                values = _mean_over_folds(ratio(metric, totals[0], totals[1], math.nan))
                if not math.isnan(values[0]):
                    found = _Resampled(values, int(own[1].any(axis=0).sum()))
                    self._by_metric.setdefault(metric, {})[variant] = found

    def has_too_few_users(self, metric: str) -> bool:
        counts = [each.n_users for each in self._by_metric.get(metric, {}).values()]
        return max(counts, default=0) < FEWEST_USERS

    def from_best(self) -> Differences:
        """Each variant's difference from the best, in every metric that has a best."""
        rows = Differences()
        for metric, resampled in self._by_metric.items():
            choose = min if METRICS[metric].lower_is_better else max
            best = choose(resampled, key=lambda variant: resampled[variant].values[0])
            if METRICS[metric].can_be_best(resampled[best].values[0]):
                # The best is picked after the fact, so any pair might have been the one tested.
                n_tests = math.comb(len(resampled), 2)
                pairs = dict.fromkeys(resampled, best)
                rows += self._differences(metric, pairs, "best", n_tests)
        return rows

    def from_baselines(self, baselines: Mapping[Variant, Variant]) -> Differences:
        """Each variant's difference from the one that it is mapped to."""
        rows = Differences()
        for metric, resampled in self._by_metric.items():
            pairs = {own: baselines[own] for own in resampled if baselines[own] in resampled}
            n_tests = sum(own != other for own, other in pairs.items())
            rows += self._differences(metric, pairs, "baseline", n_tests)
        return rows

    def _differences(
        self, metric: str, pairs: Mapping[Variant, Variant], role: str, n_tests: int
    ) -> list[Record]:
        resampled = self._by_metric[metric]
        rows = [
            {
                **{"algorithm": own[0], "k": own[1], "metric": metric},
                **{role: other[0], f"{role}_k": other[1]},
                **_test(resampled[own], resampled[other]),
            }
            for own, other in pairs.items()
        ]
        adjusted = holm(np.array([row["p_value"] for row in rows]), n_tests)
        for row, p_value in zip(rows, adjusted.tolist(), strict=True):
            row.update(p_holm=p_value, distinguishable=p_value < _ALPHA)
        return rows


def _test(own: _Resampled, other: _Resampled) -> dict[str, float]:
    """A two-sided z-test, with the bootstrap's standard error."""
    differences = own.values - other.values
    differences[np.abs(differences) <= _ROUNDING * np.abs(other.values)] = 0
    difference = float(differences[0])
    if own is other:
        error, p_value = 0.0, 1.0
    elif min(own.n_users, other.n_users) < FEWEST_USERS:
        error = p_value = math.nan
    else:
        error = float(np.nanstd(differences[1:]))
        p_value = math.erfc(abs(difference) / error / 2**0.5) if error else float(not difference)
    low, high = difference - _Z * error, difference + _Z * error
    return {"difference": difference, "low": low, "high": high, "p_value": p_value}


def holm(p_values: Floats, n_tests: int) -> Floats:
    """Holm's step-down adjustment, for these among `n_tests` tests. NaN stays NaN."""
    order, adjusted = np.argsort(p_values), np.empty_like(p_values)
    factors = (n_tests - np.arange(len(order))).clip(1)
    adjusted[order] = np.maximum.accumulate(factors * p_values[order]).clip(max=1)
    return adjusted


def _weights(size: int, n_resamples: int) -> Floats:
    """How often each bundle is drawn in each resample. The first column is the sample itself."""
    draws = np.random.default_rng(0).integers(size, size=(n_resamples, size))
    draws += size * np.arange(n_resamples)[:, None]
    counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    weights: Floats = np.vstack([np.ones(size), counts])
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
