"""Joins a measure, a way to choose neighbours and a centring rule into an engine."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..data._csr import CSR
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Ids
from ..similarity._kernel import MatrixKernel, RowCache
from ..similarity._neighbours import Neighbours
from ..similarity.measure import Measure
from ._global import GlobalScorer
from ._rated import RatedScorer
from ._scorer import Scorer
from ._substitutes import GroupedRaters, substitutes_for
from .engine import Contribution, Results, score_pairs
from .rules import RuleFactory


class Neighbourhood(ABC):
    """Scores for each of the ascending `ks` at once."""

    def __init__(
        self, measure: Measure, rule: RuleFactory, ks: Sequence[int], cache: CacheBudget
    ) -> None:
        self._measure, self._oriented, self._rule, self._cache = (
            measure,
            measure.oriented,
            rule,
            cache,
        )
        self._ks = [min(k, self._oriented.x.n_rows) for k in ks]
        self._queries, self._y_ratings = self._oriented.x, self._oriented.y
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
        estimate, base, traces = self._scorer.trace(*self._oriented.switch(user, item))
        name, is_user = self._measure.name, self._oriented.user_based
        contributions = [
            Contribution(
                name, is_user, neighbour, similarity, rating, bool(substituted), contribution
            )
            for similarity, _, rating, contribution, neighbour, substituted in traces.tolist()
        ]
        return estimate, base, contributions

    def for_histories(self, histories: CSR) -> "Neighbourhood":
        sibling = copy.copy(self)
        if self._oriented.user_based:
            sibling._queries = histories
            sibling._prepare_queries()
        else:
            sibling._y_ratings = histories
        sibling._scorer = sibling._new_scorer(self._scorer.scratches)
        return sibling


class RatedNeighbourhood(Neighbourhood):
    """The k nearest among those that have the rating."""

    def _prepare_queries(self) -> None:
        self._rows = RowCache(self._measure.kernel_for(self._queries), self._cache)

    def _new_scorer(self, scratches: list[object]) -> Scorer:
        rule = self._rule(self._queries, self._y_ratings)
        return RatedScorer(rule, self._ks, scratches, self._y_ratings, self._rows)


@dataclass(frozen=True, eq=False)
class SubstituteIndex:
    """The measure that picks ISP's substitutes, and the raters that it picks among."""

    measure: Measure

    @cached_property
    def raters(self) -> GroupedRaters:
        oriented = self.measure.oriented
        return GroupedRaters(oriented.y, oriented.x, self.measure.kernel.targets)


class GlobalNeighbourhood(Neighbourhood):
    """The k nearest others overall, whether they have the rating or not."""

    def __init__(
        self,
        measure: Measure,
        rule: RuleFactory,
        ks: Sequence[int],
        cache: CacheBudget,
        *,
        negatives: bool,
        substitute_index: SubstituteIndex | None = None,
    ) -> None:
        self._negatives, self._substitute_index = negatives, substitute_index
        super().__init__(measure, rule, ks, cache)

    def _prepare_queries(self) -> None:
        kernel = self._measure.kernel_for(self._queries)
        # The caller may edit their matrix between calls.
        cache = CacheBudget(0) if isinstance(kernel, MatrixKernel) else self._cache
        self._neighbours = Neighbours(kernel, self._ks[-1], self._negatives, cache)

    def _new_scorer(self, scratches: list[object], neighbours: Neighbours | None = None) -> Scorer:
        substitutes = None
        if self._substitute_index:
            kernel = self._substitute_index.measure.kernel_for(self._y_ratings)
            substitutes = substitutes_for(kernel, self._substitute_index.raters, self._cache)
        rule = self._rule(self._queries, self._y_ratings)
        return GlobalScorer(
            rule, self._ks, scratches, self._y_ratings, neighbours or self._neighbours, substitutes
        )

    def _batch_scorer(self) -> Scorer:
        neighbours = self._neighbours.for_batch()
        if neighbours is self._neighbours:
            return self._scorer
        return self._new_scorer(self._scorer.scratches, neighbours)
