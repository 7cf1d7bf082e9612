"""The algorithms that have a k."""

from abc import abstractmethod
from collections.abc import Sequence


from ..runtime import checks
from ..scoring.neighbourhood import Neighbourhood
from ..similarity.measure import Measure
from .base import Predictor


class KNearest(Predictor):
    k: int
    min_k: int

    @abstractmethod
    def _neighbourhood(self, measure: Measure, ks: Sequence[int], min_k: int) -> Neighbourhood: ...

    def _checked_ks(self) -> tuple[int, int]:
        k = checks.whole_number("k", self.k, 1)
        return k, min(checks.whole_number("min_k", self.min_k, 0), 2**31)

    def _build_engine(self, measure: Measure) -> Neighbourhood:
        k, min_k = self._checked_ks()
        return self._neighbourhood(measure, [k], min_k)
