"""Fitting, and the ways in which Surprise's programs take part in it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from surprise import AlgoBase, Trainset

from ..data.baselines import BaselineOptions
from ..data.ids import checked_inner_id
from ..data.trainset import read_trainset
from ..runtime import checks
from ..runtime.arrays import Floats
from ..scoring.engine import Engine
from ..similarity.registry import MEASURES, MeasureChoice, sim_option_names
from . import attributes
from .old_pickles import take_old_model
from .state import FitOptions, FittedState, Model, NotFittedError

_Self = TypeVar("_Self", bound="Fittable")


class Fittable(AlgoBase, ABC):
    """Owns the fitted state. A subclass supplies its defaults and `_build_engine`."""

    _SIM_DEFAULTS: ClassVar[dict[str, Any]]

    # For a subclass that calls one of Surprise's constructors in place of ours.
    n_threads: int | None = None
    cache_mb: float = 512
    verbose = False

    _fitted_state: FittedState | None = None
    sim = attributes.Matrix()
    bu = attributes.Attribute()
    bi = attributes.Attribute()

    def __init__(
        self,
        sim_options: Mapping[str, Any] | None,
        bsl_options: Mapping[str, Any] | None,
        n_threads: int | None,
        cache_mb: float,
        verbose: bool,
    ) -> None:
        super().__init__(
            sim_options=self._SIM_DEFAULTS | checks.option_dict("sim_options", sim_options),
            bsl_options=checks.option_dict("bsl_options", bsl_options),
        )
        self.n_threads, self.cache_mb, self.verbose = n_threads, cache_mb, verbose
        self._check_resources()

    def __setstate__(self, values: dict[str, Any]) -> None:
        # Version 0.1 kept the fitted state in many attributes, around `_fitted`.
        old = take_old_model(values) if "_fitted" in values else None
        trainset = values.pop("trainset", None)
        self.__dict__ = values.copy()
        if old is not None:
            model, matrix = old
            state = attributes.carried_over(self, FittedState(trainset, model))
            assigned = {"bu": None, "bi": None, **state.assigned, "sim": matrix}
            self._fitted_state = FittedState(
                trainset, replace(model, learned=self._learn(model)), assigned
            )

    @abstractmethod
    def _build_engine(self, state: FittedState) -> Engine: ...

    def _learn(self, model: Model) -> Any:
        """Whatever the class adds to a fit, as `Model.learned`."""

    def _live_options(self) -> tuple[Any, ...]:
        """The options that Surprise reads at each prediction, so that they may change after fit."""
        return ()

    def _uses_baselines(self, options: FitOptions) -> bool:
        return options.measure.uses_baselines

    @property
    def has_fitted_state(self) -> bool:
        return self._fitted_state is not None

    @property
    def fitted_state(self) -> FittedState:
        if (state := self._fitted_state) is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted: call fit(trainset).")
        return state

    @fitted_state.setter
    def fitted_state(self, state: FittedState) -> None:
        self._fitted_state = state

    @property
    def trainset(self) -> Trainset:
        return self.fitted_state.trainset

    @trainset.setter
    def trainset(self, trainset: Trainset | None) -> None:
        """This assignment is all that `AlgoBase.fit` does, so it stands for a fit."""
        if trainset is None:
            self._fitted_state = None
        else:
            state = self._new_state(trainset, self._fit_options(brings_own_matrix=True))
            self._fitted_state = attributes.carried_over(self, state)

    def fit(self: _Self, trainset: Trainset) -> _Self:
        """Learns from the trainset, which is never changed, and returns the algorithm.

        A fit that fails leaves the previous model in place.
        """
        options = self._fit_options(self._overrides("compute_similarities"))
        self._adopt(self._new_state(trainset, options))
        return self

    def _new_state(self, trainset: Trainset, options: FitOptions) -> FittedState:
        model = Model(read_trainset(trainset), options)
        if self.verbose:
            print(f"Fitting {type(self).__name__} on {trainset.n_ratings:,} ratings...")
        return self._state_of(trainset, model, self._learn(model))

    def _state_of(self, trainset: Trainset, model: Model, learned: Any) -> FittedState:
        unset = {} if self._uses_baselines(model.options) else {"bu": None, "bi": None}
        return FittedState(trainset, model.with_learned(learned), unset)

    def _adopt(self, state: FittedState) -> None:
        if not self._overrides("compute_baselines", "compute_similarities"):
            self._engine(state)
            self._fitted_state = state
            return
        # Overridden methods read the new model from the algorithm itself.
        previous, self._fitted_state = self._fitted_state, state
        try:
            if self._overrides("compute_baselines") and self._uses_baselines(state.model.options):
                self._adopt_own_baselines()
            if self._overrides("compute_similarities"):
                self.sim = self.compute_similarities()
            self._engine(self.fitted_state)
        except BaseException:
            self._fitted_state = previous
            raise

    def _adopt_own_baselines(self) -> None:
        self.bu = self.bi = None
        self.bu, self.bi = self.compute_baselines()
        state = self.fitted_state
        # Later edits of `bu` and `bi` reach the estimates but, as in Surprise, not the measure.
        given = copy.deepcopy(attributes.baselines_of(state))
        self._fitted_state = replace(state, model=replace(state.model, given_baselines=given))

    def _engine(self, state: FittedState) -> Engine:
        key = self._live_options(), attributes.has_matrix(state)
        engine: Engine | None = state.engines.get(key)
        if engine is None:
            engine = self._build_engine(state)
            state.engines.clear()
            state.engines[key] = engine
        return engine

    def _overrides(self, *names: str) -> bool:
        """Whether the user's subclass, or the instance, replaces one of these methods."""
        kind = type(self)
        return any(
            name in vars(self) or not _is_our_function(getattr(kind, name)) for name in names
        )

    def _check_resources(self) -> None:
        checks.not_negative("cache_mb", self.cache_mb)
        if self.n_threads is not None:
            self.n_threads = checks.whole_number("n_threads", self.n_threads, 1)

    def _fit_options(self, brings_own_matrix: bool = False) -> FitOptions:
        """A subclass may have keys of its own in `sim_options`, and a name for its own matrix."""
        self._check_resources()
        given = self._SIM_DEFAULTS | checks.option_dict("sim_options", self.sim_options)
        name = given["name"]
        if brings_own_matrix or not is_our_class(type(self)):
            given = {key: given[key] for key in given.keys() & sim_option_names(name)}
        if brings_own_matrix and not callable(name) and str(name).lower() not in MEASURES:
            given["name"] = self._SIM_DEFAULTS["name"]
        measure = MeasureChoice.parse(given)
        user_based = checks.flag("user_based", given["user_based"])
        baselines = BaselineOptions.parse(self.bsl_options)
        return FitOptions(user_based, measure, baselines, self.cache_mb)

    def compute_baselines(self) -> tuple[Floats, Floats]:
        """The users' and the items' biases, by `bsl_options`."""
        if self.bu is None:
            baselines = BaselineOptions.parse(self.bsl_options).fit(self.fitted_state.model.ratings)
            self.bu, self.bi = baselines.users, baselines.items
        return self.bu, self.bi

    def compute_similarities(self) -> Floats:
        """A new dense matrix, by the present `sim_options`. Row a is used to predict for a."""
        ratings, options = self.fitted_state.model.ratings, self._fit_options()
        given = None
        if options.measure.uses_baselines:
            if self.bu is None:
                self.bu, self.bi = self.compute_baselines()
            given = attributes.baselines_of(self.fitted_state)
        return Model(ratings, options, given_baselines=given).measure.matrix(self.n_threads)

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """The inner ids of the k nearest others; ties go to the lower id."""
        measure = attributes.measure_of(self.fitted_state)
        n = measure.oriented.x.n_rows
        if checked_inner_id(iid, n) < 0:
            raise ValueError(f"get_neighbors takes an inner id from 0 to {n - 1}, got {iid!r}.")
        return measure.nearest(iid, checks.whole_number("k", k, 0))[0]


def is_our_class(kind: type) -> bool:
    return kind.__module__.startswith(f"{__package__}.")


def _is_our_function(function: Any) -> bool:
    # `functools.wraps` would copy our `__module__` to a wrapper, but not our globals.
    return bool(getattr(function, "__globals__", {}).get("__package__") == __package__)
