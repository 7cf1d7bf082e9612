"""Joins a measure, a way to choose neighbours and a centring rule into an engine."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ..data._csr import CSR
from ..data.oriented import Side
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Ids
from ..runtime.lazy import lazy
from ..similarity._kernel import MatrixKernel, RowCache
from ..similarity._neighbours import Neighbours
from ..similarity.measure import Measure
from ._dense import DenseScorer, places_table
from ._global import GlobalScorer
from ._rated import RatedScorer
from ._scorer import Scorer
from ._substitutes import SubstituteSearch
from .engine import Contribution, Results, score_pairs
from .rules import RuleFactory
from .substitutes import SubstituteIndex


def contributions_of(
    traces: NDArray[Any], measure: Measure, queries: Side, x: int
) -> list[Contribution]:
    """From the traces of query x, whose `deviation` is already their part in the estimate."""
    if not len(traces):
        return []
    name = measure.name if queries.is_history else measure.name_for(x)
    is_user = measure.oriented.user_based
    return [
        Contribution(name, is_user, neighbour, similarity, rating, bool(substituted), amount)
        for similarity, _, rating, amount, neighbour, substituted in traces.tolist()
    ]


class Neighbourhood(ABC):
    """Scores for each of the ascending `ks` at once. Neighbours' ratings are taken from `y`."""

    reports_substitutes = False

    def __init__(
        self, measure: Measure, y: Side, rule: RuleFactory, ks: Sequence[int], cache: CacheBudget
    ) -> None:
        self._measure, self._oriented = measure, measure.oriented
        self._rule, self._cache = rule, cache
        self._ks = [min(k, self._oriented.x.n_rows) for k in ks]
        self._queries, self._y = self._oriented.x_side, y
        self._prepare_queries()
        self._scorer = self._new_scorer([])

    @abstractmethod
    def _prepare_queries(self) -> None:
        """Sets up whatever depends on the queries and not on y."""

    @abstractmethod
    def _new_scorer(self, scratches: list[object]) -> Scorer: ...

    def _batch_scorer(self) -> Scorer:
        return self._scorer

    def score(self, users: Ids, items: Ids, n_threads: int | None) -> Results:
        return score_pairs(self._batch_scorer(), *self._oriented.switch(users, items), n_threads)

    def score_one(self, user: int, item: int) -> tuple[float, int, int]:
        if self._oriented.user_based:
            return self._scorer.score_one(user, item)
        return self._scorer.score_one(item, user)

    def trace(self, user: int, item: int) -> tuple[float, float, list[Contribution]]:
        x, y = self._oriented.switch(user, item)
        estimate, base, traces = self._scorer.trace(x, y)
        return estimate, base, contributions_of(traces, self._measure, self._queries, x)

    def for_histories(self, histories: CSR) -> "Neighbourhood":
        sibling, scratches = copy.copy(self), self._scorer.scratches
        if self._oriented.user_based:
            sibling._queries = self._oriented.history_side(histories)
            sibling._prepare_queries()
            if self._measure.is_given:
                # A scratch is sized for its kernel, and a matrix has another than its histories.
                scratches = []
        else:
            sibling._y = self._oriented.history_side(histories)
        sibling._scorer = sibling._new_scorer(scratches)
        return sibling


class RatedNeighbourhood(Neighbourhood):
    """The k nearest among those that have the rating."""

    def _prepare_queries(self) -> None:
        self._rows = RowCache(self._measure.kernel_for(self._queries), self._cache)

    def _new_scorer(self, scratches: list[object]) -> Scorer:
        rule = self._rule(self._queries, self._y)
        arguments = rule, self._ks, scratches, self._y.ratings, self._rows
        if self._places is None:
            return RatedScorer(*arguments)
        # Scorers that share their scratches must be of one class.
        return DenseScorer(*arguments, None if self._y.is_history else self._places)

    @lazy
    def _places(self) -> Ids | None:
        return places_table(self._y.ratings, self._rows.kernel)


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

    def _new_scorer(self, scratches: list[object], neighbours: Neighbours | None = None) -> Scorer:
        return GlobalScorer(
            self._rule(self._queries, self._y),
            self._ks,
            scratches,
            self._y.ratings,
            neighbours or self._neighbours,
            self._substitute_search(),
        )

    def _batch_scorer(self) -> Scorer:
        neighbours = self._neighbours.for_batch()
        if neighbours is self._neighbours:
            return self._scorer
        return self._new_scorer(self._scorer.scratches, neighbours)


class SubstitutingNeighbourhood(GlobalNeighbourhood):
    """ISP's: positive neighbours only, and a substitute for each rating that is missing."""

    reports_substitutes = True
    _KEEPS_NEGATIVES = False

    def __init__(self, index: SubstituteIndex | None, *arguments: Any) -> None:
        self._index = index
        super().__init__(*arguments)

    def _substitute_search(self) -> SubstituteSearch | None:
        return None if self._index is None else self._index.search(self._y, self._cache)
