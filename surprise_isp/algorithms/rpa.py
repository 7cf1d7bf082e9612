"""The recursive prediction algorithm of Zhang and Pu (2007)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..runtime import checks
from ..scoring.engine import Engine
from ..scoring.rpa.recursive import Recursion, RecursiveNeighbourhood
from . import surprise_compat
from .fitted import FittedState
from .k_nearest import KNearest

STRATEGIES = ("BS", "BS+", "SS", "CS", "CS+")
# Each level can cost as much as predicting every missing rating.
MAX_DEPTH = 10


class RPA(KNearest):
    """Mean-centred kNN, in which a neighbour that lacks the rating is given an estimate of it.

    That estimate comes from the same rule, down to `depth` levels. The last level uses the k
    nearest that have the rating. Only positive similarities count. The formula follows a public
    implementation, and was not checked against the paper.

    Args:
        k: How many of the nearest that have the rating to use.
        min_k: With fewer neighbours in all, the estimate is the mean of the user (or item).
        sim_options: Surprise's dict: `name` ("pcc"), `user_based` (True), and the options of that
            measure.
        strategy: The neighbours. "BS" is the k nearest that have the rating, "SS" the `k_similar`
            nearest overall, and "CS" both. "BS+" and "CS+" take only those with `min_overlap`
            co-ratings.
        k_similar: How many of the nearest overall to use.
        depth: The levels of recursion, from 0 to 10.
        discount: What the weight of an estimated rating is multiplied by, from 0 to 1.
        min_overlap: The fewest co-ratings of a neighbour, for "BS+" and "CS+".
        bsl_options: Surprise's dict, for the "pearson_baseline" measure.
        n_threads: None uses the cores that are free. It never changes a result.
        cache_mb: The most that is kept between calls. It never changes a result.
        verbose: Whether `fit` prints a line.
    """

    _SIM_DEFAULTS: ClassVar = {"name": "pcc", "user_based": True}
    _LIVE_OPTIONS = ("k", "min_k", "strategy", "k_similar", "depth", "discount", "min_overlap")

    @checks.known_keywords
    def __init__(
        self,
        k: int = 10,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        strategy: str = "CS+",
        *,
        k_similar: int = 10,
        depth: int = 2,
        discount: float = 0.5,
        min_overlap: int = 10,
        bsl_options: Mapping[str, Any] | None = None,
        n_threads: int | None = None,
        cache_mb: float = 512,
        verbose: bool = False,
    ) -> None:
        super().__init__(sim_options, bsl_options, n_threads, cache_mb, verbose)
        self.k, self.min_k, self.strategy, self.k_similar = k, min_k, strategy, k_similar
        self.depth, self.discount, self.min_overlap = depth, discount, min_overlap
        self._fit_options(surprise_compat.overrides(self, "compute_similarities"))

    def _own_options(self) -> dict[str, Any]:
        if (depth := checks.whole_number("depth", self.depth, 0)) > MAX_DEPTH:
            raise ValueError(f"depth must be at most {MAX_DEPTH}, got {self.depth!r}.")
        strategy = self.strategy.upper() if isinstance(self.strategy, str) else self.strategy
        return super()._own_options() | {
            "strategy": checks.one_of("strategy", strategy, STRATEGIES),
            "k_similar": checks.whole_number("k_similar", self.k_similar, 1),
            "depth": depth,
            "discount": checks.real_number(
                "discount", self.discount, "from 0 to 1", lambda share: 0 <= share <= 1
            ),
            "min_overlap": checks.whole_number("min_overlap", self.min_overlap, 0),
        }

    def _neighbourhood(self, state: FittedState, ks: Sequence[int], min_k: int) -> Engine:
        options = self._own_options()
        strategy = options["strategy"]
        how = Recursion(
            takes_rated=strategy != "SS",
            k_similar=0 if strategy.startswith("BS") else options["k_similar"],
            min_overlap=options["min_overlap"] if strategy.endswith("+") else 0,
            depth=options["depth"],
            discount=options["discount"],
        )
        measure = surprise_compat.measure_of(state)
        return RecursiveNeighbourhood(measure, how, ks, min_k, state.model.cache)
