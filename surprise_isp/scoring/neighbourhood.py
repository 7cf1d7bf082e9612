"""Joins a measure, a way to choose neighbours and a centring rule into an engine."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..data._lists import Lists
from ..runtime._cache import Cache
from ..runtime.arrays import Ids
from ..similarity._kernel import MatrixKernel, Rows
from ..similarity._neighbours import Neighbours
from ..similarity.measure import Measure
from ._global import GlobalScorer
from ._rated import RatedScorer
from ._scorer import Scorer
from ._substitutes import Raters, substitutes_for
from .engine import Reason, Results, score_pairs
from .rules import RuleFactory


class Neighbourhood(ABC):
    """Scores for each of the ascending `ks` at once."""

    def __init__(
        self, measure: Measure, rule: RuleFactory, ks: Sequence[int], cache: Cache
    ) -> None:
        self._measure, self._view, self._rule, self._cache = measure, measure.view, rule, cache
        self._ks = [min(k, self._view.x.n_rows) for k in ks]
        self._queries, self._y_lists = self._view.x, self._view.y
        self._prepare_queries()
        self._scorer = self._new_scorer([])

    @abstractmethod
    def _prepare_queries(self) -> None:
        """Sets up whatever depends on the queries and not on y."""

    @abstractmethod
    def _new_scorer(self, spaces: list[object]) -> Scorer: ...

    def _batch_scorer(self) -> Scorer:
        return self._scorer

    def score(self, users: Ids, items: Ids, n_threads: int | None) -> Results:
        return score_pairs(self._batch_scorer(), *self._view.switch(users, items), n_threads)

    def score_one(self, user: int, item: int) -> tuple[float, int, int]:
        if self._view.user_based:
            return self._scorer.score_one(user, item)
        return self._scorer.score_one(item, user)

    def trace(self, user: int, item: int) -> tuple[float, float, list[Reason]]:
        estimate, base, evidence = self._scorer.trace(*self._view.switch(user, item))
        name, is_user = self._measure.name, self._view.user_based
        reasons = [
            Reason(name, is_user, neighbour, similarity, rating, bool(substituted), contribution)
            for similarity, _, rating, contribution, neighbour, substituted in evidence.tolist()
        ]
        return estimate, base, reasons

    def for_histories(self, histories: Lists) -> "Neighbourhood":
        sibling = copy.copy(self)
        if self._view.user_based:
            sibling._queries = histories
            sibling._prepare_queries()
        else:
            sibling._y_lists = histories
        sibling._scorer = sibling._new_scorer(self._scorer.spaces)
        return sibling


class RatedNeighbourhood(Neighbourhood):
    """The k nearest among those that have the rating."""

    def _prepare_queries(self) -> None:
        self._rows = Rows(self._measure.kernel_for(self._queries), self._cache)

    def _new_scorer(self, spaces: list[object]) -> Scorer:
        rule = self._rule(self._queries, self._y_lists)
        return RatedScorer(rule, self._ks, spaces, self._y_lists, self._rows)


@dataclass(frozen=True, eq=False)
class StandIns:
    """The measure that picks ISP's substitutes, and the raters that it picks among."""

    measure: Measure

    @cached_property
    def raters(self) -> Raters:
        view = self.measure.view
        return Raters(view.y, view.x, self.measure.kernel.targets)


class GlobalNeighbourhood(Neighbourhood):
    """The k nearest others overall, whether they have the rating or not."""

    def __init__(
        self,
        measure: Measure,
        rule: RuleFactory,
        ks: Sequence[int],
        cache: Cache,
        *,
        negatives: bool,
        stand_ins: StandIns | None = None,
    ) -> None:
        self._negatives, self._stand_ins = negatives, stand_ins
        super().__init__(measure, rule, ks, cache)

    def _prepare_queries(self) -> None:
        kernel = self._measure.kernel_for(self._queries)
        # The caller may edit their matrix between calls.
        cache = Cache(0) if isinstance(kernel, MatrixKernel) else self._cache
        self._neighbours = Neighbours(kernel, self._ks[-1], self._negatives, cache)

    def _new_scorer(self, spaces: list[object], neighbours: Neighbours | None = None) -> Scorer:
        substitutes = None
        if self._stand_ins:
            kernel = self._stand_ins.measure.kernel_for(self._y_lists)
            substitutes = substitutes_for(kernel, self._stand_ins.raters, self._cache)
        rule = self._rule(self._queries, self._y_lists)
        return GlobalScorer(
            rule, self._ks, spaces, self._y_lists, neighbours or self._neighbours, substitutes
        )

    def _batch_scorer(self) -> Scorer:
        neighbours = self._neighbours.for_batch()
        if neighbours is self._neighbours:
            return self._scorer
        return self._new_scorer(self._scorer.spaces, neighbours)
