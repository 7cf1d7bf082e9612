"""Softmax regression over each user's candidates, by Newton's method."""

import numpy as np

from ..runtime.arrays import Floats, Singles
from ..runtime.lapack import one_blas_thread

# The precision of the Gaussian prior on each weight, in held-out likes' worth.
_PRECISION = 20.0
_MOST_STEPS, _TOLERANCE = 8, 1e-3


def cross_entropy(logits: Floats, targets: Floats) -> tuple[float, Floats]:
    """Also returns the softmax of each row."""
    logits = logits - logits.max(axis=1, keepdims=True)
    chances = np.exp(logits)
    sums = chances.sum(axis=1, keepdims=True)
    return float((targets * (np.log(sums) - logits)).sum()), chances / sums


def fit_softmax(design: Singles, offsets: Floats, targets: Floats, prior: Floats) -> Floats:
    """The weights that minimise the cross-entropy with `targets`, shrunk towards `prior`.

    `design` is by feature, user and candidate, and is overwritten. A step that fails is halved.
    """
    if not len(targets):
        return prior
    # Only differences between a user's candidates count, and they are safer in single precision.
    design -= design[:, :, :1].copy()
    flat, totals = design.reshape(len(prior), -1), targets.sum(axis=1, keepdims=True)
    weights, best, step, lowest = prior, prior, 0 * prior, np.inf
    with one_blas_thread():
        for _ in range(_MOST_STEPS):
            logits = (weights.astype(np.float32) @ flat).reshape(offsets.shape) + offsets
            loss, chances = cross_entropy(logits, targets)
            loss += _PRECISION / 2 * ((weights - prior) ** 2).sum()
            if loss >= lowest:
                step = step / 2
            elif loss > lowest * (1 - _TOLERANCE):
                return weights
            else:
                best, lowest, expected = weights, loss, (totals * chances).astype(np.float32)
                gradient = flat @ (expected - targets).astype(np.float32).ravel()
                means = np.einsum("fui,ui->fu", design, expected) / np.sqrt(totals.T)
                scaled = flat * np.sqrt(expected).ravel()
                hessian = scaled @ scaled.T - means @ means.T + _PRECISION * np.eye(len(prior))
                step = np.linalg.solve(hessian, gradient + _PRECISION * (best - prior))
            weights = best - step
    return best
