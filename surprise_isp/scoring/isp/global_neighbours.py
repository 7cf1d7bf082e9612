"""The engines with one fixed neighbourhood for each x: the classic one, and ISP's."""

from typing import Any

from ...runtime._cache import CacheBudget, ScratchPool
from ...runtime.arrays import Ids
from ...similarity._kernel import MatrixKernel
from ...similarity._neighbours import Neighbours
from .._scorer import Scorer
from ..engine import Results, empty_results, score_pairs
from ..neighbourhood import Neighbourhood
from ._global import GlobalScorer
from ._substitutes import SubstituteSearch
from .substitutes import SubstituteIndex


class GlobalNeighbourhood(Neighbourhood):
    """The k nearest others overall, whether they have the rating or not."""

    _KEEPS_NEGATIVES = True

    def _prepare_queries(self) -> None:
        kernel = self._measure.kernel_for(self._queries)
        # The caller may edit their matrix between calls.
        cache = CacheBudget(0) if isinstance(kernel, MatrixKernel) else self._cache
        self._neighbours = Neighbours(kernel, self._ks[-1], self._KEEPS_NEGATIVES, cache)

    def _substitute_search(self) -> SubstituteSearch | None:
        return None

    def _new_scorer(
        self, scratches: ScratchPool[object], neighbours: Neighbours | None = None
    ) -> Scorer:
        return GlobalScorer(
            self._rule(self._queries, self._y),
            self._ks,
            scratches,
            self._y.ratings,
            neighbours or self._neighbours,
            self._substitute_search(),
        )

    def score(self, users: Ids, items: Ids, n_threads: int | None) -> Results:
        """Pairs are scored y by y, so every x's list must stay cached until its batch ends."""
        x, y = self._oriented.switch(users, items)
        if self._neighbours.can_keep(x):
            return super().score(users, items, n_threads)
        results = empty_results(len(x), len(self._ks))
        for pairs, neighbours in self._neighbours.parts(x):
            scorer = self._new_scorer(self._scorer.scratches, neighbours)
            results[pairs] = score_pairs(scorer, x[pairs], y[pairs], n_threads)
        return results


class SubstitutingNeighbourhood(GlobalNeighbourhood):
    """ISP's: positive neighbours only, and a substitute for each rating that is missing."""

    reports_substitutes = True
    _KEEPS_NEGATIVES = False

    def __init__(self, index: SubstituteIndex | None, *arguments: Any) -> None:
        self._index = index
        super().__init__(*arguments)

    def _substitute_search(self) -> SubstituteSearch | None:
        return None if self._index is None else self._index.search(self._y, self._cache)
