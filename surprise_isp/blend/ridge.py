"""The blend's weights: a ridge regression whose penalty is chosen by cross-validation."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ids
from ..runtime.lapack import one_blas_thread
from ..runtime.threads import run_together

_N_FOLDS = 4
# Divided by the root of the number of examples, which keeps a tiny trainset near its baseline.
_PENALTIES = np.logspace(3, 7.5, 10)
# A gated feature is penalised this many times as much as a plain one.
_GATED = 3.0
# Keeps a feature that hardly varies from being scaled up into a large one.
_LEAST_SPREAD = 0.05
_ROWS_AT_ONCE = 4096


class Examples(NamedTuple):
    """The first feature and the first gate are 1. Examples of one user share their errors."""

    features: Floats
    gates: Floats
    misses: Floats
    weights: Floats
    users: Ids


def fit_weights(examples: Examples, n_threads: int | None) -> Floats:
    """A row of gates for each feature."""
    features, gates = examples.features, examples.gates
    means, scales = features.mean(axis=0), np.sqrt(features.var(axis=0) + _LEAST_SPREAD**2)
    means[0], scales[0] = 0, 1
    gate_scales = np.sqrt(_GATED * (np.mean(gates * gates, axis=0) + _LEAST_SPREAD**2))
    gate_scales[0] = 1

    def moments(fold: int) -> Floats:
        """The Gram matrix of the columns and the targets."""
        rows = np.flatnonzero(examples.users % _N_FOLDS == fold)
        total = np.zeros((features.shape[1] * gates.shape[1] + 1,) * 2)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            roots = np.sqrt(examples.weights[part])[:, None]
            plain = ((features[part] - means) * (roots / scales)).astype(np.float32)
            gated = (
                plain * gate[:, None] for gate in (gates[part] / gate_scales).astype(np.float32).T
            )
            design = np.hstack([*gated, (examples.misses[part, None] * roots).astype(np.float32)])
            with one_blas_thread():
                total += design.T @ design
        return total

    folds = run_together([partial(moments, fold) for fold in range(_N_FOLDS)], n_threads)
    with one_blas_thread():
        solution = _cross_validated(folds, _PENALTIES / np.sqrt(examples.weights.sum()))
    weights = solution.reshape(gates.shape[1], -1).T / scales[:, None] / gate_scales
    weights[0] -= (weights * means[:, None]).sum(axis=0)
    return np.ascontiguousarray(weights)


def _cross_validated(folds: Sequence[Floats], penalties: Floats) -> Floats:
    whole, errors = np.sum(folds, axis=0), np.zeros(len(penalties))
    for fold in folds:
        solutions = np.vstack([_solutions(whole - fold, penalties), -np.ones(len(penalties))])
        errors += (solutions * (fold @ solutions)).sum(axis=0)
    # Of penalties that do equally well, the strongest is the safest.
    best = len(errors) - 1 - int(np.argmin(errors[::-1]))
    return _solutions(whole, penalties)[:, best]


def _solutions(moments: Floats, penalties: Floats) -> Floats:
    strengths, axes = np.linalg.eigh(moments[:-1, :-1])
    along = (axes.T @ moments[:-1, -1])[:, None]
    solutions: Floats = axes @ (along / (np.maximum(strengths, 0)[:, None] + penalties))
    return solutions
