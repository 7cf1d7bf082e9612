"""ISPPlus."""

from typing import Any, ClassVar

from surprise.utils import get_rng

from ..blend.engine import BlendEngine
from ..blend.evidence import Evidence
from ..blend.learning import Learner, unit_of
from ..blend.terms import TERMS, Term
from ..runtime import checks
from ..runtime.arrays import Floats
from ..similarity.measure import Measure
from .base import Predictor


class ISPPlus(Predictor):
    """A baseline plus neighbourhood terms, each weighted by how much it helps on the trainset.

    There is nothing to tune. `.sim` and `get_neighbors` use "pearson_baseline" between items.

    Args:
        random_state: Seeds the choice of the ratings that the weights are learned on.
        n_threads: None uses the cores that are free. It never changes a result.
        cache_mb: The most that is kept between calls. It never changes a result.
        verbose: Whether `fit` prints a line.
    """

    _SIM_DEFAULTS: ClassVar = {"name": "pearson_baseline", "user_based": False}
    _TERMS: ClassVar[tuple[Term, ...]] = TERMS

    @checks.known_keywords
    def __init__(
        self,
        *,
        random_state: Any = 0,
        n_threads: int | None = None,
        cache_mb: float = 512,
        verbose: bool = False,
    ) -> None:
        super().__init__(None, {"reg_u": 5, "reg_i": 3}, n_threads, cache_mb, verbose)
        get_rng(random_state)
        self.random_state = random_state

    def _learn(self) -> None:
        model = self._model
        unit = unit_of(model.ratings)
        learner = Learner(model.ratings, self._TERMS, model.baseline_options, unit, self.n_threads)
        self._blend = learner.learn(get_rng(self.random_state))

    def _build_engine(self, measure: Measure) -> BlendEngine:
        view, cache = measure.view, self._model.cache
        return BlendEngine(Evidence(view, self._TERMS, unit_of(view.ratings), cache), self._blend)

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
