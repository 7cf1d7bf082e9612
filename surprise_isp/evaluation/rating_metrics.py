"""The metrics of predictions: errors, rates of success, precision and recall."""

import math

import numpy as np
from surprise import Prediction

from ..data._objects import read_predictions
from ..data.ratings import ABOVE_MARGIN
from ..runtime import checks
from .held_out import HeldOut
from .metric_sums import Parts


class Outcomes:
    """`predictions` are for the rows of `held_out`, in order."""

    def __init__(self, predictions: list[Prediction], held_out: HeldOut, min_k: int) -> None:
        self.held_out = held_out
        estimates, possible = read_predictions(predictions, checks.whole_number("min_k", min_k, 0))
        self._estimates = estimates.clip(*held_out.training.scale)
        self._succeeded = possible & held_out.both_known
        self._each = np.ones(len(predictions))

    def rsp(self) -> Parts:
        return {"rsp": (self._succeeded, self._each)}

    def rpp(self, step: float | None = None) -> Parts:
        lowest, gap = self.held_out.training.grid
        step = gap if step is None else checks.positive("step", step)
        if math.isnan(step):
            return {"rpp": (self._each * np.nan, self._each)}
        # Multiples of the step, unless the ratings lie between them, as 1, 3, 5 do.
        origin = 0.0 if step != gap else lowest
        rounded = origin + step * np.floor((self._estimates - origin) / step + 0.5)
        perfect = self._succeeded & (np.abs(rounded - self.held_out.ratings) <= ABOVE_MARGIN)
        return {"rpp": (perfect, self._each)}

    def classification(self) -> Parts:
        relevant = self.held_out.relevant
        recommended = self._succeeded & (self._estimates > self.held_out.thresholds)
        hits = relevant & recommended
        return {
            "precision": (hits, recommended),
            "recall": (hits, relevant),
            "f1": (2.0 * hits, 1.0 * recommended + relevant),
        }

    def parts(self) -> Parts:
        """Every metric. `mae` and `rmse` count failed predictions too, as Surprise does."""
        errors = np.abs(self.held_out.ratings - self._estimates)
        of_successes = np.where(self._succeeded, errors, 0)
        return {
            "mae": (errors, self._each),
            "rmse": (errors**2, self._each),
            **self.classification(),
            **self.rsp(),
            **self.rpp(),
            "mae_successful": (of_successes, self._succeeded),
            "rmse_successful": (of_successes**2, self._succeeded),
        }
