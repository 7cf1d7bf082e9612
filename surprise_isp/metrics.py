"""The metrics of Zhao et al. (2022, eqs 21-27) for predictions, and metrics for top-N lists.

Each of the former takes `(predictions, trainset)` from any Surprise algorithm, and runs over all
test ratings. An empty denominator gives 0. A prediction succeeded if both ids are known, it was
not impossible, and its `actual_k`, where it has one, is at least `min_k`.

The latter take lists over the whole unrated catalogue, as `recommend_all` yields them or as a dict
of item ids by user. An item is relevant if it is held out and rated above the user's training
mean. Figures are means over the users who have a relevant item.
"""

from collections.abc import Iterable
from typing import Any

from surprise import Prediction, Trainset

from .evaluation.outcomes import Outcomes, Training
from .evaluation.ranking import UserLists, ranking_summary, relevant_items

__all__ = [
    "coverage",
    "f1",
    "ndcg",
    "precision",
    "precision_at_n",
    "recall",
    "recall_at_n",
    "rpp",
    "rsp",
]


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


def _ranking(
    lists: UserLists, testset: Iterable[Any], trainset: Trainset, n: int
) -> dict[str, float]:
    training = Training(trainset)
    return ranking_summary(lists, relevant_items(testset, training), training, n)


def ndcg(lists: UserLists, testset: Iterable[Any], trainset: Trainset, n: int = 10) -> float:
    """Discounted cumulative gain of the first n, with gains of 0 or 1, over the best possible."""
    return _ranking(lists, testset, trainset, n)["ndcg"]


def precision_at_n(
    lists: UserLists, testset: Iterable[Any], trainset: Trainset, n: int = 10
) -> float:
    """The relevant items among the first n, over n."""
    return _ranking(lists, testset, trainset, n)["precision_at_n"]


def recall_at_n(lists: UserLists, testset: Iterable[Any], trainset: Trainset, n: int = 10) -> float:
    """The relevant items among the first n, over all the user's relevant items."""
    return _ranking(lists, testset, trainset, n)["recall_at_n"]


def coverage(lists: UserLists, trainset: Trainset, n: int = 10) -> float:
    """The share of the trainset's items that are among someone's first n."""
    return _ranking(lists, [], trainset, n)["coverage"]
