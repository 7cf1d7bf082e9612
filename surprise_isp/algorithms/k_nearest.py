"""The algorithms that have a k."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from surprise import AlgoBase, Prediction

from ..runtime import checks
from ..runtime.arrays import Arrays
from ..scoring.neighbourhood import Neighbourhood
from ..similarity.measure import Measure
from .recommender import Recommender


class KNearest(Recommender):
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

    def _stored_state(self) -> tuple[dict[str, Any], Arrays]:
        model, (k, min_k) = self._model, self._checked_ks()
        options, arrays = super()._stored_state()
        options |= {"k": k, "min_k": min_k, "bsl_options": asdict(model.baseline_options)}
        options["sim_options"] = model.choice.as_dict() | {"user_based": model.user_based}
        return options, arrays

    def test_each_k(self, testset: Iterable[Any], ks: Iterable[int]) -> Iterator[list[Prediction]]:
        """What `test` would return for each k in turn, from one pass over the similarities."""
        rows, wanted = list(testset), [checks.whole_number("k", k, 1) for k in ks]
        if self._predicts_its_own_way() or self._overrides("test"):
            yield from test_by_assigning_k(self, rows, wanted)
        elif wanted:
            ascending = sorted(set(wanted))
            engine = self._neighbourhood(self._model.measure(), ascending, self._checked_ks()[1])
            results = engine.score(*self._model.ratings.inner_pairs(rows), self.n_threads)
            for k in wanted:
                yield self._predictions(rows, results[:, ascending.index(k)])


def test_by_assigning_k(
    algo: AlgoBase, testset: list[Any], ks: Iterable[int]
) -> Iterator[list[Prediction]]:
    """The same for any fitted algorithm that reads `k` as it predicts, as Surprise's kNNs do."""
    variant = copy.copy(algo)
    for k in ks:
        variant.k = k
        yield variant.test(testset)
