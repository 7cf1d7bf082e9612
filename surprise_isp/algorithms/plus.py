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
from ..persistence.stored_ratings import checked_array
from ..recommend.liking import BY_TASTE
from ..runtime import checks
from ..runtime.arrays import Arrays, Floats
from ..runtime.memory import require_memory
from . import attributes
from .recommender import Recommender
from .state import FittedState, Model

_BYTES_PER_RATING = 170
_BSL_OPTIONS = {"reg_u": 5, "reg_i": 3}


class _ReadOnlyMatrix(attributes.Matrix):
    """No one matrix drives the blend."""

    def read(self, algo: Any) -> Floats:
        matrix = super().read(algo)
        matrix.flags.writeable = False
        return matrix

    def assigned(self, algo: Any, value: Any) -> FittedState:
        raise ValueError(
            "ISPPlus learns its weights for its own measures, and cannot use another similarity. "
            "KNNBaseline and ISP can."
        )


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

    _LIKING = BY_TASTE

    sim = _ReadOnlyMatrix()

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

    def _learn(self, model: Model) -> Blend:
        size = model.ratings.by_user.n_entries
        require_memory(
            _BYTES_PER_RATING * size, f"ISPPlus on {size:,} ratings", "ISP needs far less."
        )
        learner = Learner(model.ratings, self._TERMS, model.options.baselines, self.n_threads)
        return learner.learn(get_rng(self.random_state))

    def _stored_options(self, state: FittedState) -> dict[str, Any]:
        if state.model.options.baselines != BaselineOptions.parse(_BSL_OPTIONS):
            raise ValueError("its bsl_options were changed")
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else None
        return super()._stored_options(state) | {"random_state": seed}

    def _stored_arrays(self, model: Model) -> Arrays:
        return {"blend_weights": model.learned.weights, "blend_typical": model.learned.typical}

    def _restore(self, model: Model, arrays: Arrays) -> Blend:
        return _stored_blend(arrays) if "blend_weights" in arrays else self._learn(model)

    def _build_engine(self, state: FittedState) -> BlendEngine:
        model = state.model
        source = FeatureSource(model.oriented, self._TERMS, model.ratings.unit, model.cache)
        return BlendEngine(source, model.learned)


def _stored_blend(stored: Arrays) -> Blend:
    n_features, n_pools = n_weights(TERMS)
    weights = checked_array(stored, "blend_weights", "float64", n_features)
    typical = checked_array(stored, "blend_typical", "float64", n_pools)
    if not (np.abs(np.r_[weights, typical]).max() < 1e50 and typical.min() > 1e-50):
        raise ValueError("the blend's weights are out of range")
    return Blend(weights, typical)
