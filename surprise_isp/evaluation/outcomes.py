"""Predictions as arrays, and the arithmetic of each metric."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from surprise import Prediction, Trainset

from ..data._csr import merge_repeats
from ..data.ratings import ABOVE_MARGIN
from ..data.trainset import id_maps, ratings_by_user
from ..runtime import checks
from ..runtime.arrays import Flags, Floats, Ids
from ..runtime.lazy import lazy

_MOST_STEPS = 100


class Training:
    """What the metrics need to know about a trainset."""

    def __init__(self, trainset: Trainset) -> None:
        self._entered = ratings_by_user(trainset)
        self.by_user = merge_repeats(self._entered)
        self.users, self.items = id_maps(trainset)
        self.scale = trainset.rating_scale

    def user_means(self, users: Ids) -> Floats:
        """An unknown user, -1, has the global mean."""
        overall = self.by_user.data.mean() if self.by_user.n_entries else 0.0
        return np.append(self.by_user.means, overall)[users]

    @lazy
    def grid(self) -> tuple[float, float]:
        """The lowest rating and the step between ratings, which is NaN on a continuous scale."""
        levels = np.unique(self._entered.data)
        gaps = np.diff(levels)
        gaps = gaps[gaps > ABOVE_MARGIN]
        lowest, step = float(levels[0]), float(gaps.min()) if len(gaps) else 1.0
        return lowest, step if (levels[-1] - lowest) / step < _MOST_STEPS + 0.5 else math.nan


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


@dataclass(frozen=True, eq=False)
class Outcomes:
    training: Training
    users: Ids
    ratings: Floats
    estimates: Floats
    succeeded: Flags

    @classmethod
    def of(
        cls, predictions: Iterable[Prediction], trainset: Trainset | Training, min_k: int = 1
    ) -> "Outcomes":
        checks.whole_number("min_k", min_k, 0)
        training = trainset if isinstance(trainset, Training) else Training(trainset)
        rows = list(predictions)
        users = training.users.inner([row[0] for row in rows])
        items = training.items.inner([row[1] for row in rows])
        possible = [
            not row[4].get("was_impossible") and row[4].get("actual_k", min_k) >= min_k
            for row in rows
        ]
        return cls(
            training,
            users,
            np.array([row[2] for row in rows], np.float64),
            np.array([row[3] for row in rows], np.float64).clip(*training.scale),
            np.array(possible, np.bool_) & (users >= 0) & (items >= 0),
        )

    @lazy
    def _true_ratings(self) -> Floats:
        if not np.isfinite(self.ratings).all():
            raise ValueError("A prediction has no finite true rating (r_ui) to be judged against.")
        return self.ratings

    @lazy
    def _recommendation_counts(self) -> tuple[int, int, int]:
        """How many are recommended and relevant, recommended, and relevant."""
        threshold = self.training.user_means(self.users) + ABOVE_MARGIN
        relevant = self._true_ratings > threshold
        recommended = self.succeeded & (self.estimates > threshold)
        return int((relevant & recommended).sum()), int(recommended.sum()), int(relevant.sum())

    def precision(self) -> float:
        hits, recommended, _ = self._recommendation_counts
        return _share(hits, recommended)

    def recall(self) -> float:
        hits, _, relevant = self._recommendation_counts
        return _share(hits, relevant)

    def f1(self) -> float:
        hits, recommended, relevant = self._recommendation_counts
        return _share(2 * hits, recommended + relevant)

    def rsp(self) -> float:
        return _share(self.succeeded.sum(), len(self.succeeded))

    def rpp(self, step: float | None = None) -> float:
        lowest, gap = self.training.grid
        step = gap if step is None else checks.positive("step", step)
        if math.isnan(step):
            return math.nan
        # Multiples of the step, unless the ratings lie between them, as 1, 3, 5 do.
        origin = 0.0 if step != gap else lowest
        rounded = origin + step * np.floor((self.estimates - origin) / step + 0.5)
        perfect = self.succeeded & (np.abs(rounded - self._true_ratings) <= ABOVE_MARGIN)
        return _share(perfect.sum(), len(perfect))

    def summary(self) -> dict[str, float]:
        """Every metric by name. `mae` and `rmse` count failed predictions too, as Surprise does."""
        errors = np.abs(self._true_ratings - self.estimates)
        successes = errors[self.succeeded]
        return {
            "mae": _share(errors.sum(), len(errors)),
            "rmse": math.sqrt(_share((errors**2).sum(), len(errors))),
            "precision": self.precision(),
            "recall": self.recall(),
            "f1": self.f1(),
            "rsp": self.rsp(),
            "rpp": self.rpp(),
            "mae_successful": _share(successes.sum(), len(successes)),
            "rmse_successful": math.sqrt(_share((successes**2).sum(), len(successes))),
        }
