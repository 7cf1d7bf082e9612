"""Drop-in replacements for Surprise's four kNN classes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from ..data.oriented import OrientedRatings
from ..data.trainset import ArrayTrainset
from ..runtime import checks
from ..runtime.arrays import Arrays, Floats
from ..scoring import rules
from ..scoring.neighbourhood import (
    GlobalNeighbourhood,
    Neighbourhood,
    RatedNeighbourhood,
)
from ..scoring.rules import RuleFactory
from ..similarity.measure import Measure
from .k_nearest import KNearest

_T = TypeVar("_T")


class KNN(KNearest):
    """What the four classes share, including the attributes that Surprise's subclasses read.

    Args:
        k: The most neighbours to use.
        min_k: The fewest; what happens with fewer depends on the class.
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
    _LIVE_ATTRIBUTES = KNearest._LIVE_ATTRIBUTES | {"neighborhood", "means", "sigmas", "bu", "bi"}

    @checks.known_keywords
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
        self._checked_ks()
        self._is_global()

    @abstractmethod
    def _rule(self, oriented: OrientedRatings, min_k: int) -> RuleFactory: ...

    def _is_global(self) -> bool:
        return checks.one_of("neighborhood", self.neighborhood, ("rated", "global")) == "global"

    def _neighbourhood(self, measure: Measure, ks: Sequence[int], min_k: int) -> Neighbourhood:
        arguments = measure, self._rule(measure.oriented, min_k), ks, self._model.cache
        if self._is_global():
            return GlobalNeighbourhood(*arguments, negatives=True)
        return RatedNeighbourhood(*arguments)

    def _learn(self, stored: Arrays) -> None:
        self.n_x, self.n_y = self.switch(self.trainset.n_users, self.trainset.n_items)

    def _stored_state(self) -> tuple[dict[str, Any], Arrays]:
        options, arrays = super()._stored_state()
        refitted = type(self)(**options)
        refitted._restore(ArrayTrainset(self._model.ratings), arrays)
        for name in ("means", "sigmas", "bu", "bi"):
            expected = getattr(refitted, name, None)
            if expected is not None and not np.array_equal(getattr(self, name), expected):
                raise ValueError(f"its .{name} was assigned or edited")
        return options | {"neighborhood": "global" if self._is_global() else "rated"}, arrays

    def switch(self, u_stuff: _T, i_stuff: _T) -> tuple[_T, _T]:
        """Orders a (user, item) pair as (x, y), where x is the compared side."""
        return (u_stuff, i_stuff) if self.sim_options["user_based"] else (i_stuff, u_stuff)

    @property
    def xr(self) -> Any:
        return self.trainset.ur if self._model.user_based else self.trainset.ir

    @property
    def yr(self) -> Any:
        return self.trainset.ir if self._model.user_based else self.trainset.ur


class KNNBasic(KNN):
    """The weighted mean of the neighbours' ratings. Impossible with fewer than `min_k`."""

    def _rule(self, oriented: OrientedRatings, min_k: int) -> RuleFactory:
        return rules.weighted_mean(oriented, min_k)


class KNNWithMeans(KNN):
    """x's mean, plus the weighted mean of the neighbours' deviations from theirs."""

    def _learn(self, stored: Arrays) -> None:
        super()._learn(stored)
        self.means = self._model.oriented.x.means.copy()

    def _rule(self, oriented: OrientedRatings, min_k: int) -> RuleFactory:
        means = checks.float_vector("means", self.means, self.n_x)
        return rules.mean_centred(oriented, min_k, means, falls_back=True)


class KNNWithZScore(KNN):
    """x's mean, plus its standard deviation times the weighted mean of the neighbours' z-scores."""

    def _learn(self, stored: Arrays) -> None:
        super()._learn(stored)
        oriented = self._model.oriented
        self.means = oriented.x.means.copy()
        self.overall_sigma = float(np.std(oriented.ratings.by_user.data))
        self.sigmas = rules.usable_sigmas(oriented.x, self.overall_sigma)

    def _rule(self, oriented: OrientedRatings, min_k: int) -> RuleFactory:
        means = checks.float_vector("means", self.means, self.n_x)
        sigmas = checks.float_vector("sigmas", self.sigmas, self.n_x)
        return rules.z_scored(oriented, min_k, means, sigmas, self.overall_sigma)


class KNNBaseline(KNN):
    """The baseline, plus the weighted mean of the neighbours' deviations from theirs.

    An unknown user or item gets the global mean plus the known side's bias.
    """

    _USES_BASELINES = True

    @checks.known_keywords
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
        return self.switch(self.bu, self.bi)[0]

    @bx.setter
    def bx(self, biases: Floats) -> None:
        self.bu, self.bi = self.switch(biases, self.by)

    @property
    def by(self) -> Floats:
        return self.switch(self.bu, self.bi)[1]

    @by.setter
    def by(self, biases: Floats) -> None:
        self.bu, self.bi = self.switch(self.bx, biases)

    def _rule(self, oriented: OrientedRatings, min_k: int) -> RuleFactory:
        baselines = self._current_baselines()
        return rules.baseline_centred(replace(oriented, baselines=lambda: baselines), min_k)
