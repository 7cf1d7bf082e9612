"""The ways in which Surprise's programs take part in a model.

They assign `sim`, `means`, `bu` and the rest, or edit them in place, and expect predictions to
follow. Here none exists until it is read, and an assignment makes a new fitted state.

They also override methods. Our batched paths skip those methods, so they have to notice.
"""

import copy
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from surprise import Trainset

from ..data._csr import merge_repeats
from ..data.baselines import Baselines
from ..data.oriented import Side
from ..data.trainset import read_rows_of
from ..runtime import checks
from ..runtime.arrays import Floats
from ..scoring.rules import usable_sigmas
from ..similarity.measure import GivenMatrix, Measure
from ..similarity.registry import MEASURES, sim_option_names
from .fitted import FittedState, Model


def _overall_sigma(state: FittedState) -> float:
    return float(np.std(state.model.ratings.by_user.data))


# What each attribute is until it is changed.
_FITTED: dict[str, Callable[[FittedState], Any]] = {
    "bu": lambda state: state.model.oriented.baselines().users.copy(),
    "bi": lambda state: state.model.oriented.baselines().items.copy(),
    "means": lambda state: state.model.oriented.x.means.copy(),
    "sigmas": lambda state: usable_sigmas(state.model.oriented.x, _overall_sigma(state)),
    "overall_sigma": _overall_sigma,
    "n_x": lambda state: state.model.oriented.x.n_rows,
    "n_y": lambda state: state.model.oriented.y.n_rows,
}
_ROWS = ("xr", "yr")
NAMES = {*_FITTED, *_ROWS, "sim"}
_FITTING_METHODS = ("fit", "compute_baselines", "compute_similarities")


class _LentMatrix(NamedTuple):
    values: Floats
    checksum: int

    def is_edited(self) -> bool:
        return zlib.crc32(self.values.data) != self.checksum


class Attribute:
    """Declares one of `NAMES` on a class. Before `fit`, it is an ordinary attribute."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, algo: Any, owner: type | None = None) -> Any:
        if algo is None:
            return self
        if not algo.has_fitted_state and self.name in vars(algo):
            return vars(algo)[self.name]
        return self.read(algo)

    def read(self, algo: Any) -> Any:
        return value_of(algo.fitted_state, self.name)

    def __set__(self, algo: Any, value: Any) -> None:
        if algo.has_fitted_state:
            algo.fitted_state = self.assigned(algo, value)
        else:
            vars(algo)[self.name] = value

    def assigned(self, algo: Any, value: Any) -> FittedState:
        state: FittedState = algo.fitted_state
        return replace(state, assigned={**state.assigned, self.name: value}, lent=dict(state.lent))

    def __delete__(self, algo: Any) -> None:
        vars(algo).pop(self.name, None)
        if algo.has_fitted_state:
            algo.fitted_state = _without(algo.fitted_state, self.name)


class Matrix(Attribute):
    """`sim`: the dense similarity matrix, built when it is first read."""

    def read(self, algo: Any) -> Floats:
        state: FittedState = algo.fitted_state
        if state.assigned.get("sim") is not None:
            return cast(Floats, state.assigned["sim"])
        if "sim" not in state.lent:
            values = state.model.measure.matrix(algo.n_threads)
            # Of two threads that get here at once, both return the first one's matrix.
            state.lent.setdefault("sim", _LentMatrix(values, zlib.crc32(values.data)))
        matrix: Floats = state.lent["sim"].values
        return matrix

    def assigned(self, algo: Any, value: Any) -> FittedState:
        state = _without(algo.fitted_state, "sim")
        if value is None:
            return state
        model, user_based = state.model, bool(algo.sim_options.get("user_based"))
        if user_based != model.options.user_based and len(value) == model.oriented.y.n_rows:
            # The matrix was computed after `user_based` was flipped, so the model follows.
            model = replace(model, options=replace(model.options, user_based=user_based))
            state = replace(state, model=model, lent={})
        return replace(state, assigned={**state.assigned, "sim": _checked_matrix(model, value)})


def _without(state: FittedState, name: str) -> FittedState:
    assigned, lent = ({**values} for values in (state.assigned, state.lent))
    assigned.pop(name, None)
    lent.pop(name, None)
    return replace(state, assigned=assigned, lent=lent)


def _checked_matrix(model: Model, given: Any) -> Floats:
    n = model.oriented.x.n_rows
    if np.shape(given) != (n, n) or hasattr(given, "toarray"):
        raise ValueError(
            f"sim must be a dense {n} x {n} array, "
            f"got a {type(given).__name__} of shape {np.shape(given)}."
        )
    matrix = np.asarray(given, dtype=np.float64)
    if not matrix.max() < np.inf:
        raise ValueError("sim holds NaN or infinity; use 0 for no similarity.")
    return matrix


def carried_over(algo: Any, state: FittedState) -> FittedState:
    """`AlgoBase.fit` by itself keeps whatever was assigned before it."""
    early = {name: vars(algo).pop(name) for name in NAMES & vars(algo).keys()}
    assigned = {**early, **(algo.fitted_state.assigned if algo.has_fitted_state else {})}
    return replace(state, assigned={n: value for n, value in assigned.items() if value is not None})


def value_of(state: FittedState, name: str) -> Any:
    if name in state.assigned:
        return state.assigned[name]
    if name in _ROWS:
        of_users = state.model.options.user_based == (name == "xr")
        return state.trainset.ur if of_users else state.trainset.ir
    if name not in state.lent:
        state.lent.setdefault(name, _FITTED[name](state))
    return state.lent[name]


def vector_of(state: FittedState, name: str) -> Floats:
    """Shares memory with the attribute where it can, so that later edits count."""
    model, value = state.model, value_of(state, name)
    rows = {"bu": model.ratings.by_user, "bi": model.ratings.by_item}.get(name, model.oriented.x)
    return checks.float_vector(name, _FITTED[name](state) if value is None else value, rows.n_rows)


def baselines_of(state: FittedState) -> Baselines:
    biases = vector_of(state, "bu"), vector_of(state, "bi")
    return Baselines(state.model.ratings.mean, *biases, state.model.options.baselines.reg_u)


def has_matrix(state: FittedState) -> bool:
    return state.assigned.get("sim") is not None or "sim" in state.lent


def measure_of(state: FittedState) -> Measure:
    """Once the matrix exists it is the source, since it may be edited in place."""
    fitted = state.model.measure
    if (given := state.assigned.get("sim")) is not None:
        if np.shape(given) != (fitted.oriented.x.n_rows,) * 2 or not _is_float_array(given):
            given = _checked_matrix(state.model, given)
        return GivenMatrix(given, fitted, is_edited=lambda: True)
    if (lent := state.lent.get("sim")) is not None:
        return GivenMatrix(lent.values, fitted, lent.is_edited)
    return fitted


def _is_float_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float64


def y_side_of(state: FittedState) -> Side:
    """The ratings that neighbours are taken from: the trainset's, unless `yr` was assigned."""
    oriented = state.model.oriented
    if not _has_own_rows(state):
        return oriented.y_side
    rows = read_rows_of(state.assigned["yr"], oriented.y.n_rows, oriented.x.n_rows)
    # The kernels count on each id being in a list once at most.
    return replace(oriented.y_side, ratings=merge_repeats(rows))


def _has_own_rows(state: FittedState) -> bool:
    given = state.assigned.get("yr")
    name = "ir" if state.model.options.user_based else "ur"
    return given is not None and given is not vars(state.trainset).get(name)


def _changed(state: FittedState) -> list[str]:
    """The attributes that no longer hold what the fit gave them."""
    lent_matrix = state.lent.get("sim")
    names = ["yr"] if _has_own_rows(state) else []
    if state.assigned.get("sim") is not None or (lent_matrix and lent_matrix.is_edited()):
        names.append("sim")
    values = {**state.lent, **state.assigned}
    return names + [
        name
        for name, fitted in _FITTED.items()
        if values.get(name) is not None and not np.array_equal(values[name], fitted(state))
    ]


def worth_storing(state: FittedState) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `assigned` and the `lent` attributes, without a matrix that can be built again."""
    assigned, lent = dict(state.assigned), dict(state.lent)
    if (matrix := lent.pop("sim", None)) and matrix.is_edited():
        assigned["sim"] = matrix.values
    return assigned, lent


def refuse_edits(state: FittedState) -> None:
    if edited := _changed(state):
        raise ValueError(
            f"Cannot update: .{edited[0]} was assigned or edited, and would not suit the new "
            "ratings. Fit again, and then repeat the edit."
        )


def refuse_code_and_edits(algo: Any, state: FittedState) -> None:
    """A model file holds neither."""
    if not is_our_class(type(algo)) or predicts_its_own_way(algo):
        raise ValueError("it is a subclass or has its own methods, and code is not stored")
    if edited := _changed(state):
        raise ValueError(f"its .{edited[0]} was assigned or edited")


def is_our_class(kind: type) -> bool:
    return kind.__module__.startswith(f"{__package__}.")


def overrides(algo: Any, *names: str) -> bool:
    """Whether the user's subclass, or the instance, replaces one of these methods."""
    for name in names:
        # `functools.wraps` would copy our `__module__` to a wrapper, but not our globals.
        home = getattr(getattr(type(algo), name), "__globals__", {}).get("__package__")
        if home != __package__ or name in vars(algo):
            return True
    return False


def predicts_its_own_way(algo: Any) -> bool:
    return overrides(algo, "estimate", "predict", "default_prediction")


def fits_its_own_way(algo: Any) -> bool:
    return overrides(algo, *_FITTING_METHODS)


def sim_options_of(algo: Any, defaults: dict[str, Any], brings_own_matrix: bool) -> dict[str, Any]:
    """A subclass may have keys of its own in `sim_options`, and a name for its own matrix."""
    given = defaults | checks.option_dict("sim_options", algo.sim_options)
    name = given["name"]
    if brings_own_matrix or not is_our_class(type(algo)):
        given = {key: given[key] for key in given.keys() & sim_option_names(name)}
    if brings_own_matrix and not callable(name) and str(name).lower() not in MEASURES:
        given["name"] = defaults["name"]
    return given


@contextmanager
def completed_by_overrides(algo: Any, state: FittedState) -> Iterator[FittedState]:
    """The state with what an overridden `compute_baselines` or `compute_similarities` gives.

    Those read the new model from the algorithm itself, so an error puts the previous one back.
    """
    if not overrides(algo, "compute_baselines", "compute_similarities"):
        yield state
        return
    previous = algo.fitted_state if algo.has_fitted_state else None
    algo.fitted_state = state
    try:
        if overrides(algo, "compute_baselines") and "bu" not in state.assigned:
            algo.bu = algo.bi = None
            algo.bu, algo.bi = algo.compute_baselines()
            state = algo.fitted_state
            # Later edits of `bu` and `bi` reach the estimates but, as in Surprise, not the measure.
            model = replace(state.model, given_baselines=copy.deepcopy(baselines_of(state)))
            algo.fitted_state = replace(state, model=model)
        if overrides(algo, "compute_similarities"):
            algo.sim = algo.compute_similarities()
        yield algo.fitted_state
    except BaseException:
        algo.fitted_state = previous
        raise


def fit_aside(algo: Any, trainset: Trainset) -> None:
    """Fits a copy and takes its attributes, so that no call sees an override half done."""
    if not vars(algo).keys().isdisjoint(_FITTING_METHODS):
        # A function that was assigned to the instance would still work on the original.
        algo.fit(trainset)
        return
    twin = object.__new__(type(algo))
    vars(twin).update(vars(algo))
    twin.fit(trainset)
    algo.__dict__ = vars(twin)
