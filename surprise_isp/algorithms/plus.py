"""ISPPlus."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from surprise.utils import get_rng

from ..blend.engine import Blend, BlendEngine, n_weights
from ..blend.features import FeatureSource
from ..blend.learning import Learner
from ..blend.terms import TERMS, TermSpec
from ..data.baselines import BaselineOptions
from ..persistence.stored_ratings import vector
from ..runtime import checks
from ..runtime.arrays import Arrays, Floats
from ..runtime.memory import require_memory
from ..similarity.measure import Measure
from .recommender import Recommender

_BYTES_PER_RATING = 170
_BSL_OPTIONS = {"reg_u": 5, "reg_i": 3}


class ISPPlus(Recommender):
    """A baseline plus neighbourhood terms, each weighted by how much it helps on the trainset.

    There is nothing to tune. `.sim` and `get_neighbors` use "pearson_baseline" between items.

    Args:
        random_state: Seeds the choice of the ratings that the weights are learned on.
        n_threads: None uses the cores that are free. It never changes a result.
        cache_mb: The most that is kept between calls. It never changes a result.
        verbose: Whether `fit` prints a line.
    """

    _SIM_DEFAULTS: ClassVar = {"name": "pearson_baseline", "user_based": False}
    _TERMS: ClassVar[tuple[TermSpec, ...]] = TERMS

    @checks.known_keywords
    def __init__(
        self,
        *,
        random_state: Any = 0,
        n_threads: int | None = None,
        cache_mb: float = 512,
        verbose: bool = False,
    ) -> None:
        super().__init__(None, _BSL_OPTIONS, n_threads, cache_mb, verbose)
        get_rng(random_state)
        self.random_state = random_state

    def _learn(self, stored: Arrays) -> None:
        if stored:
            self._blend = _stored_blend(stored)
            return
        model = self._model
        size = model.ratings.by_user.n_entries
        require_memory(
            _BYTES_PER_RATING * size, f"ISPPlus on {size:,} ratings", "ISP needs far less."
        )
        learner = Learner(model.ratings, self._TERMS, model.baseline_options, self.n_threads)
        self._blend = learner.learn(get_rng(self.random_state))

    def _stored_state(self) -> tuple[dict[str, Any], Arrays]:
        if self._model.baseline_options != BaselineOptions.parse(_BSL_OPTIONS):
            raise ValueError("its bsl_options were changed")
        options, _ = super()._stored_state()
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else None
        arrays = {"blend_weights": self._blend.weights, "blend_typical": self._blend.typical}
        return options | {"random_state": seed}, arrays

    def _build_engine(self, measure: Measure) -> BlendEngine:
        oriented, cache = measure.oriented, self._model.cache
        return BlendEngine(
            FeatureSource(oriented, self._TERMS, oriented.ratings.unit, cache), self._blend
        )

    @property
    def sim(self) -> Floats:
        """The dense matrix, built on first use. It is read-only: no one matrix drives the blend."""
        matrix = super().sim
        matrix.flags.writeable = False
        return matrix

    @sim.setter
    def sim(self, matrix: Any) -> None:
        raise ValueError(
            "ISPPlus learns its weights for its own measures, and cannot use another similarity. "
            "KNNBaseline and ISP can."
        )

    @sim.deleter
    def sim(self) -> None:
        self._fitted = self._model.with_given_matrix(None)


def _stored_blend(stored: Arrays) -> Blend:
    n_features, n_pools = n_weights(TERMS)
    weights = vector(stored, "blend_weights", "float64", n_features)
    typical = vector(stored, "blend_typical", "float64", n_pools)
    if not (np.abs(np.r_[weights, typical]).max() < 1e50 and typical.min() > 1e-50):
        raise ValueError("the blend's weights are out of range")
    return Blend(weights, typical)
