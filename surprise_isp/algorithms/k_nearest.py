"""The algorithms that have a k."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar

from surprise import AlgoBase, Prediction

from ..recommend.neighbour_lists import NeighbourScorer
from ..runtime import checks
from ..scoring.engine import Engine
from .base import Recommender
from .fitted import FitOptions, FittedState
from .predicting import as_predictions
from .surprise_compat import measure_of, overrides, predicts_its_own_way


class KNearest(Recommender):
    _LIVE_OPTIONS: ClassVar[tuple[str, ...]] = ("k", "min_k")

    k: int
    min_k: int

    @abstractmethod
    def _neighbourhood(self, state: FittedState, ks: Sequence[int], min_k: int) -> Engine: ...

    def _own_options(self) -> dict[str, Any]:
        return dict(zip(("k", "min_k"), self._checked_ks(), strict=True))

    def _checked_ks(self) -> tuple[int, int]:
        k = checks.whole_number("k", self.k, 1)
        return k, min(checks.whole_number("min_k", self.min_k, 0), 2**31)

    def _build_engine(self, state: FittedState) -> Engine:
        k, min_k = self._checked_ks()
        return self._neighbourhood(state, [k], min_k)

    def _neighbour_scorer(self, state: FittedState) -> Callable[[], NeighbourScorer]:
        return partial(_scorer, state, self.k)

    def _stored_options(self, fitted: FitOptions) -> dict[str, Any]:
        return super()._stored_options(fitted) | {
            "sim_options": fitted.measure.as_dict() | {"user_based": fitted.user_based},
            "bsl_options": asdict(fitted.baselines),
        }

    def test_each_k(self, testset: Iterable[Any], ks: Iterable[int]) -> Iterator[list[Prediction]]:
        """What `test` would return for each k in turn, from one pass over the similarities."""
        rows, wanted = list(testset), [checks.whole_number("k", k, 1) for k in ks]
        if predicts_its_own_way(self) or overrides(self, "test"):
            return test_by_assigning_k(self, rows, wanted)
        if not wanted:
            return iter(())
        state, ascending = self.fitted_state, sorted(set(wanted))
        engine = self._neighbourhood(state, ascending, self._checked_ks()[1])
        results = engine.score(*state.model.ratings.inner_pairs(rows), self.n_threads)
        return (as_predictions(state, engine, rows, results[:, ascending.index(k)]) for k in wanted)


def _scorer(state: FittedState, k: int) -> NeighbourScorer:
    """The latest is kept, but not for a `sim` matrix, which may be edited between calls."""
    model, measure, k = state.model, measure_of(state), checks.whole_number("k", k, 1)
    scorer = None if measure.is_given else model.neighbour_scorers.get(k)
    if scorer is None:
        scorer = NeighbourScorer.of(measure, k, model.cache)
        if not measure.is_given:
            model.neighbour_scorers.clear()
            model.neighbour_scorers[k] = scorer
    return scorer


def test_by_assigning_k(
    algo: AlgoBase, testset: list[Any], ks: Iterable[int]
) -> Iterator[list[Prediction]]:
    """The same for any fitted algorithm that reads `k` as it predicts, as Surprise's kNNs do."""
    variant = copy.copy(algo)

    def test(k: int) -> list[Prediction]:
        variant.k = k
        predictions: list[Prediction] = variant.test(testset)
        return predictions

    return map(test, ks)
