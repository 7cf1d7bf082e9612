"""The metrics of Zhao et al. (2022, eqs 21-27), over any Surprise algorithm's predictions.

Each takes `(predictions, trainset)` and runs over all test ratings. An empty denominator gives 0.
A prediction succeeded if both ids are known, it was not impossible, and its `actual_k`, where it
has one, is at least `min_k`.
"""

from collections.abc import Iterable

from surprise import Prediction, Trainset

from .evaluation.outcomes import Outcomes

__all__ = ["f1", "precision", "recall", "rpp", "rsp"]


def rsp(predictions: Iterable[Prediction], trainset: Trainset, *, min_k: int = 1) -> float:
    """The rate of successful predictions."""
    return Outcomes.of(predictions, trainset, min_k).rsp()


def rpp(
    predictions: Iterable[Prediction],
    trainset: Trainset,
    *,
    min_k: int = 1,
    step: float | None = None,
) -> float:
    """The rate of perfect predictions: successful, and right once rounded (halves up) to `step`.

    `step` defaults to the smallest gap between training ratings. If that gap is under a hundredth
    of their range, the scale counts as continuous and the result is NaN.
    """
    return Outcomes.of(predictions, trainset, min_k).rpp(step)


def precision(predictions: Iterable[Prediction], trainset: Trainset, *, min_k: int = 1) -> float:
    """Of the successful estimates above their user's mean, the share whose rating is above it."""
    return Outcomes.of(predictions, trainset, min_k).precision()


def recall(predictions: Iterable[Prediction], trainset: Trainset, *, min_k: int = 1) -> float:
    """Of the ratings above their user's mean, the share with a successful estimate above it."""
    return Outcomes.of(predictions, trainset, min_k).recall()


def f1(predictions: Iterable[Prediction], trainset: Trainset, *, min_k: int = 1) -> float:
    """The harmonic mean of `precision` and `recall`."""
    return Outcomes.of(predictions, trainset, min_k).f1()
