"""Drop-in replacements for Surprise's four kNN classes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar, cast

from ..runtime import checks
from ..runtime.arrays import Floats
from ..scoring import rules
from ..scoring.isp.global_neighbours import GlobalNeighbourhood
from ..scoring.knn.rated import RatedNeighbourhood
from ..scoring.neighbourhood import Neighbourhood
from ..scoring.rules import RuleFactory
from .base import with_arguments_of
from .fitted import FittedState
from .k_nearest import KNearest
from .surprise_compat import Attribute, baselines_of, measure_of, value_of, vector_of, y_side_of

_T = TypeVar("_T")


class KNN(KNearest):
    """What the four classes share, including the attributes that Surprise's subclasses read.

    Args:
        k: The most neighbours to use.
        min_k: The fewest. With fewer, `KNNBasic` cannot predict, and the others give their mean or
            baseline.
        sim_options: Surprise's dict: `name` ("msd"), `user_based` (True), and the options of that
            measure. Checked at `fit`.
        verbose: Whether `fit` prints a line.
        bsl_options: Surprise's dict, for the baselines.
        neighborhood: "rated" takes the k nearest of those that have the rating, as Surprise does.
            "global" takes the k nearest overall, then those of them that have it, and keeps
            negative weights.
        n_threads: None uses the cores that are free. It never changes a result.
        cache_mb: The most that is kept between calls. It never changes a result.
    """

    _SIM_DEFAULTS: ClassVar = {"name": "msd", "user_based": True}
    _LIVE_OPTIONS = ("k", "min_k", "neighborhood")

    neighborhood = "rated"
    n_x = Attribute()
    n_y = Attribute()
    xr = Attribute()
    yr = Attribute()

    @checks.surprises_keywords
    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        verbose: bool = True,
        *,
        bsl_options: Mapping[str, Any] | None = None,
        neighborhood: str = "rated",
        n_threads: int | None = None,
        cache_mb: float = 512,
    ) -> None:
        super().__init__(sim_options, bsl_options, n_threads, cache_mb, verbose)
        self.k, self.min_k, self.neighborhood = k, min_k, neighborhood
        self._own_options()

    @abstractmethod
    def _rule(self, state: FittedState, min_k: int) -> RuleFactory: ...

    def _own_options(self) -> dict[str, Any]:
        checks.one_of("neighborhood", self.neighborhood, ("rated", "global"))
        return super()._own_options() | {"neighborhood": self.neighborhood}

    def _neighbourhood(self, state: FittedState, ks: Sequence[int], min_k: int) -> Neighbourhood:
        is_global = self._own_options()["neighborhood"] == "global"
        kind = GlobalNeighbourhood if is_global else RatedNeighbourhood
        measure, y = measure_of(state), y_side_of(state)
        return kind(measure, y, self._rule(state, min_k), ks, state.model.cache)

    def switch(self, u_stuff: _T, i_stuff: _T) -> tuple[_T, _T]:
        """Orders a (user, item) pair as (x, y), where x is the compared side."""
        return (u_stuff, i_stuff) if self.sim_options["user_based"] else (i_stuff, u_stuff)


@with_arguments_of(KNN)
class KNNBasic(KNN):
    """The weighted mean of the neighbours' ratings. Impossible with fewer than `min_k`."""

    def _rule(self, state: FittedState, min_k: int) -> RuleFactory:
        return rules.weighted_mean(state.model.oriented.x.n_rows, min_k)


@with_arguments_of(KNN)
class KNNWithMeans(KNN):
    """The user's mean, plus the weighted mean of the neighbours' deviations from theirs.

    With `user_based` False, it starts from the item's mean.
    """

    means = Attribute()

    def _rule(self, state: FittedState, min_k: int) -> RuleFactory:
        return rules.mean_centred(vector_of(state, "means"), min_k, falls_back=True)


@with_arguments_of(KNN)
class KNNWithZScore(KNN):
    """The user's mean, plus their spread times the weighted mean of the neighbours' z-scores.

    With `user_based` False, the mean and the standard deviation are the item's.
    """

    means = Attribute()
    sigmas = Attribute()
    overall_sigma = Attribute()

    def _rule(self, state: FittedState, min_k: int) -> RuleFactory:
        means, sigmas = (vector_of(state, name) for name in ("means", "sigmas"))
        return rules.z_scored(means, sigmas, value_of(state, "overall_sigma"), min_k)


@with_arguments_of(KNN)
class KNNBaseline(KNN):
    """The baseline, plus the weighted mean of the neighbours' deviations from theirs.

    An unknown user or item gets the global mean plus the known side's bias.
    """

    _USES_BASELINES = True

    @checks.surprises_keywords
    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        bsl_options: Mapping[str, Any] | None = None,
        verbose: bool = True,
        *,
        neighborhood: str = "rated",
        n_threads: int | None = None,
        cache_mb: float = 512,
    ) -> None:
        super().__init__(
            k,
            min_k,
            sim_options,
            verbose,
            bsl_options=bsl_options,
            neighborhood=neighborhood,
            n_threads=n_threads,
            cache_mb=cache_mb,
        )

    @property
    def bx(self) -> Floats:
        return cast(Floats, self.switch(self.bu, self.bi)[0])

    @bx.setter
    def bx(self, biases: Floats) -> None:
        self.bu, self.bi = self.switch(biases, self.by)

    @property
    def by(self) -> Floats:
        return cast(Floats, self.switch(self.bu, self.bi)[1])

    @by.setter
    def by(self, biases: Floats) -> None:
        self.bu, self.bi = self.switch(self.bx, biases)

    def _rule(self, state: FittedState, min_k: int) -> RuleFactory:
        return rules.baseline_centred(state.model.oriented, baselines_of(state), min_k)
