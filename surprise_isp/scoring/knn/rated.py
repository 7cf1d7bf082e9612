"""The engine for Surprise's rule."""

from ...runtime._cache import ScratchPool
from ...runtime.arrays import Ids
from ...runtime.lazy import lazy
from ...similarity._kernel import RowCache
from .._scorer import Scorer
from ..neighbourhood import Neighbourhood
from ._rated import DenseScorer, RatedScorer, places_table


class RatedNeighbourhood(Neighbourhood):
    """The k nearest among those that have the rating."""

    def _prepare_queries(self) -> None:
        self._rows = RowCache(self._measure.kernel_for(self._queries), self._cache)

    def _new_scorer(self, scratches: ScratchPool[object]) -> Scorer:
        rule = self._rule(self._queries, self._y)
        arguments = rule, self._ks, scratches, self._y.ratings, self._rows
        if self._places is None:
            return RatedScorer(*arguments)
        # Scorers that share their scratches must be of one class.
        return DenseScorer(*arguments, None if self._y.is_history else self._places)

    @lazy
    def _places(self) -> Ids | None:
        return places_table(self._y.ratings, self._rows.kernel)
