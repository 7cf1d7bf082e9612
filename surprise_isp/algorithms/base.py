"""What every algorithm here shares: fitting, predicting, and Surprise's view of similarities."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from surprise import AlgoBase, Prediction, PredictionImpossible, Trainset

from ..data.baselines import BaselineOptions, Baselines
from ..data.ids import RawId, as_list, checked_inner_id
from ..data.trainset import read_trainset
from ..runtime import checks
from ..runtime.arrays import Arrays, Floats
from ..scoring.engine import Engine, Results
from ..similarity.measure import Measure
from ..similarity.registry import MEASURES, SIM_OPTION_NAMES, MeasureChoice
from ._predictions import details_of, make_predictions, reason_for
from .model import Model

_Self = TypeVar("_Self", bound="Predictor")

# Two threads that ask for `.sim` at once must get the same matrix.
_BUILDING_SIM = threading.Lock()


class NotFittedError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(algo, "sim")` is False before `fit`."""


class Predictor(AlgoBase, ABC):
    """A subclass supplies its defaults and `_build_engine`."""

    _SIM_DEFAULTS: ClassVar[dict[str, Any]]
    _REPORTS_SUBSTITUTES: ClassVar[bool] = False
    _USES_BASELINES: ClassVar[bool] = False
    # Surprise reads these at each prediction, so assigning one after `fit` takes effect.
    _LIVE_ATTRIBUTES: ClassVar[frozenset[str]] = frozenset({"k", "min_k"})

    bu: Floats
    bi: Floats
    _fitted: Model | None = None
    _built_engine: Engine | None = None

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

    @abstractmethod
    def _build_engine(self, measure: Measure) -> Engine: ...

    def _learn(self, stored: Arrays) -> None:
        """Whatever a subclass adds to a fit. `stored` holds a model file's arrays, or nothing."""

    def _stored_state(self) -> tuple[dict[str, Any], Arrays]:
        """The constructor's arguments as they were fitted, and any arrays for `_learn`."""
        self._check_resources()
        resources = {"n_threads": self.n_threads, "cache_mb": float(self._model.cache_mb)}
        return resources | {"verbose": bool(self.verbose)}, {}

    def _restore(self, trainset: Trainset, stored: Arrays) -> None:
        self._adopt(trainset, self._new_model(trainset), stored)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in self._LIVE_ATTRIBUTES or name == "_fitted":
            self._built_engine = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built_engine": None}

    @property
    def _model(self) -> Model:
        if self._fitted is None:
            advice = "its fit must call super().fit" if "trainset" in vars(self) else "call fit"
            raise NotFittedError(f"This {type(self).__name__} is not fitted: {advice}(trainset).")
        return self._fitted

    @property
    def _engine(self) -> Engine:
        engine = self._built_engine
        if engine is None:
            engine = self._built_engine = self._build_engine(self._model.measure())
        return engine

    def _overrides(self, *names: str) -> bool:
        """Whether a subclass or the instance replaces one of these methods."""
        return any(
            name in vars(self) or getattr(type(self), name) is not getattr(Predictor, name)
            for name in names
        )

    def _check_resources(self) -> None:
        checks.not_negative("cache_mb", self.cache_mb)
        if self.n_threads is not None:
            self.n_threads = checks.whole_number("n_threads", self.n_threads, 1)

    def _sim_options(self) -> dict[str, Any]:
        """A subclass with its own similarity is free to have its own options and names."""
        given = self._SIM_DEFAULTS | checks.option_dict("sim_options", self.sim_options)
        if self._overrides("compute_similarities"):
            return {key: given[key] for key in given.keys() & SIM_OPTION_NAMES}
        return given

    def _parse_options(self) -> tuple[bool, MeasureChoice, BaselineOptions]:
        given = self._sim_options()
        if self._overrides("compute_similarities") and str(given["name"]).lower() not in MEASURES:
            given["name"] = self._SIM_DEFAULTS["name"]
        choice = MeasureChoice.parse(given)
        user_based = checks.flag("user_based", given["user_based"])
        return user_based, choice, BaselineOptions.parse(self.bsl_options)

    def _new_model(self, trainset: Trainset) -> Model:
        self._check_resources()
        options = self._parse_options()
        return Model(read_trainset(trainset), *options, self.cache_mb)

    def fit(self: _Self, trainset: Trainset) -> _Self:
        """Never changes the trainset. A fit that fails leaves the previous model in place."""
        model = self._new_model(trainset)
        if self.verbose:
            print(f"Fitting {type(self).__name__} on {trainset.n_ratings:,} ratings...")
        before = dict(vars(self))
        try:
            self._adopt(trainset, model, {})
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _adopt(self, trainset: Trainset, model: Model, stored: Arrays) -> None:
        super().fit(trainset)
        self._fitted = model
        if self._USES_BASELINES or model.choice.uses_baselines:
            self.bu, self.bi = self.compute_baselines()
            # Later edits of `bu` and `bi` reach the estimates but, as in Surprise, not the measure.
            model.given_baselines = copy.deepcopy(self._current_baselines())
        self._learn(stored)
        if self._overrides("compute_similarities"):
            self.sim = self.compute_similarities()
        self._built_engine = self._build_engine(self._model.measure())

    def compute_baselines(self) -> tuple[Floats, Floats]:
        """The users' and the items' biases, by `bsl_options`."""
        model = self._model
        if self.bu is None:
            baselines = model.baseline_options.fit(model.ratings)
            self.bu, self.bi = baselines.users, baselines.items
        return self.bu, self.bi

    def _current_baselines(self) -> Baselines:
        ratings = self._model.ratings
        return Baselines(
            ratings.mean,
            checks.float_vector("bu", self.bu, len(ratings.users)),
            checks.float_vector("bi", self.bi, len(ratings.items)),
            self._model.baseline_options.reg_u,
        )

    @property
    def sim(self) -> Floats:
        """The dense similarity matrix, built on first use. Edits and assignments are honoured."""
        if self._model.matrix is None:
            with _BUILDING_SIM:
                if self._model.matrix is None:
                    self._fitted = self._model.with_built_matrix(self.n_threads)
        return cast(Floats, self._model.matrix)

    @sim.setter
    def sim(self, matrix: Any) -> None:
        if matrix is not None or self._fitted is not None:
            self._fitted = self._model.with_given_matrix(matrix)

    @sim.deleter
    def sim(self) -> None:
        self._fitted = self._fitted and self._fitted.with_given_matrix(None)

    def compute_similarities(self) -> Floats:
        """A new dense matrix; row a holds the similarities that are used to predict for a."""
        oriented, choice = self._model.oriented, MeasureChoice.parse(self._sim_options())
        if self.bu is not None:
            oriented = replace(oriented, baselines=self._current_baselines)
        return choice.build(oriented).matrix(self.n_threads)

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """The inner ids of the k nearest others; ties go to the lower id."""
        measure = self._model.measure()
        n = measure.oriented.x.n_rows
        if checked_inner_id(iid, n) < 0:
            raise ValueError(f"get_neighbors takes an inner id from 0 to {n - 1}, got {iid!r}.")
        return measure.nearest(iid, checks.whole_number("k", k, 0))[0]

    def default_prediction(self) -> float:
        return self._model.ratings.mean

    def estimate(self, u: Any, i: Any) -> tuple[float, dict[str, Any]]:
        """The unclipped estimate for inner ids, and its details."""
        ratings = self._model.ratings
        estimate, used, substituted = self._engine.score_one(
            checked_inner_id(u, ratings.by_user.n_rows), checked_inner_id(i, ratings.by_item.n_rows)
        )
        if estimate != estimate:
            raise PredictionImpossible(reason_for(used))
        return estimate, details_of(used, substituted, self._REPORTS_SUBSTITUTES)

    def predict(
        self,
        uid: RawId,
        iid: RawId,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
    ) -> Prediction:
        """Surprise's `predict`, for raw ids."""
        self._model  # noqa: B018 - raises before fit
        return super().predict(uid, iid, r_ui, clip, verbose)

    def test(self, testset: Iterable[Any], verbose: bool = False) -> list[Prediction]:
        """What `predict` returns for each (user, item, rating), computed as one batch."""
        rows = testset if type(testset) is list else list(testset)
        users, items = self._model.ratings.inner_pairs(rows)
        if verbose or self._predicts_its_own_way():
            predictions: list[Prediction] = super().test(rows, verbose)
            return predictions
        return self._predictions(rows, self._engine.score(users, items, self.n_threads)[:, 0])

    def predict_many(
        self,
        users: Iterable[RawId],
        items: Iterable[RawId],
        *,
        clip: bool = True,
        nan_if_impossible: bool = False,
    ) -> Floats:
        """The estimates of `predict` for two equally long sequences of raw ids."""
        ratings = self._model.ratings
        raw_users, raw_items = as_list("users", users), as_list("items", items)
        inner_users, inner_items = ratings.inner_columns(raw_users, raw_items)
        if self._predicts_its_own_way():
            return self._predict_each(raw_users, raw_items, clip, nan_if_impossible)
        results = self._engine.score(inner_users, inner_items, self.n_threads)[:, 0]
        return self._finish(results["estimate"], clip, nan_if_impossible)

    def _predicts_its_own_way(self) -> bool:
        return self._overrides("estimate", "predict", "default_prediction")

    def _predict_each(
        self, users: list[RawId], items: list[RawId], clip: bool, nan_if_impossible: bool
    ) -> Floats:
        predictions = (self.predict(u, i, clip=clip) for u, i in zip(users, items, strict=True))
        estimates = (
            np.nan if nan_if_impossible and p.details["was_impossible"] else p.est
            for p in predictions
        )
        return np.fromiter(estimates, np.float64, len(users))

    def _predictions(self, rows: list[Any], results: Results) -> list[Prediction]:
        estimates = self._finish(results["estimate"], clip=True, nan_if_impossible=False)
        return make_predictions(rows, results, estimates, self._REPORTS_SUBSTITUTES)

    def _finish(self, estimates: Floats, clip: bool, nan_if_impossible: bool) -> Floats:
        final = np.array(estimates)
        if not nan_if_impossible:
            final[np.isnan(final)] = self.default_prediction()
        return final.clip(*self.trainset.rating_scale, out=final) if clip else final
