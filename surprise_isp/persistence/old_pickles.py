"""Opens the pickles of versions 0.1 and 0.2, which name our classes where those were then.

A name that is not in `_MOVED` is still in its place, and its class has a default for each field
that it has gained. The fixtures name them all, so a move that lacks a row here fails a test.
"""

import sys
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..data.columns import RatingColumns
from ..data.times import if_varied, to_seconds
from ..runtime.arrays import Arrays
from .pickles import Plain, unpickle

_PACKAGE = __name__.partition(".")[0]


class _Fields(SimpleNamespace):
    """Stands in for a class that is gone, and holds its fields until they are converted."""

    def __init__(self, *positional: Any) -> None:
        super().__init__(positional=positional)


class _State:
    """Version 0.2's fitted state, which turns into today's as it is read."""

    def __setstate__(self, old: dict[str, Any]) -> None:
        state = unpickle("state", 2, _from_version_2(**old))
        vars(self).update(vars(state))
        self.__class__ = type(state)


class _Table(RatingColumns):
    """Version 0.1's columns, which kept their times as an Arrow column of the source's values."""

    def __setstate__(self, old: dict[str, Any]) -> None:
        given, times = old.pop("timestamps"), None
        with suppress(ValueError):
            times = None if given is None else if_varied(to_seconds(given.to_pylist()))
        vars(self).update(old, times=times)
        object.__setattr__(self, "__class__", RatingColumns)


# By old module and name: today's module and name, or a stand-in.
_MOVED: dict[str, dict[str, str | type]] = {
    "algorithms.attributes": {"_LentMatrix": _Fields},
    "algorithms.model": {"Model": _Fields},
    "algorithms.state": {"FittedState": _State, "Model": _Fields, "FitOptions": _Fields},
    "blend.engine": {"Blend": _Fields},
    "data._lists": {"Lists": "data._csr.CSR"},
    "data.table": {"Table": _Table},
    "evaluation.records": {"Differences": "evaluation.results.Differences"},
    "evaluation.tuning": {"Tuning": "evaluation.grid_search.Tuning"},
    "recommend.dense": {"DenseWeights": _Fields},
    "recommend.picker": {"Settings": _Fields},
    "serving": {},
    "serving.records": {
        name: f"recommend.records.{name}"
        for name in ("Explanation", "Recommendation", "Similar", "Term")
    },
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        found = _MOVED[self.__name__.partition(".")[2]].get(name)
        if found is None:
            raise AttributeError(name)
        if isinstance(found, type):
            return found
        module, _, name = found.rpartition(".")
        return getattr(import_module(f"{_PACKAGE}.{module}"), name)


sys.modules.update({f"{_PACKAGE}.{name}": _OldModule(f"{_PACKAGE}.{name}") for name in _MOVED})


def upgraded_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """An algorithm's attributes. Version 0.1 spread the fitted state over them."""
    if "_fitted" not in attributes:
        return attributes
    kept = attributes.copy()
    gone = "_fitted", "trainset", "_substitute_choice", "_built_engine", "_blend"
    old, trainset, substitute, *_ = [kept.pop(name, None) for name in gone]
    if old is None:
        return kept
    names = "bu", "bi", "means", "sigmas", "overall_sigma", "n_x", "n_y", "xr", "yr"
    assigned = {"bu": None, "bi": None, "sim": old.matrix}
    assigned |= {name: kept.pop(name) for name in names if name in kept}
    options = SimpleNamespace(**vars(old), measure=old.choice, baselines=old.baseline_options)
    model = SimpleNamespace(**vars(old), options=options, learned=substitute)
    kept["_fitted_state"] = unpickle("state", 1, _from_version_2(trainset, model, assigned, {}))
    return kept


def _from_version_2(trainset: Any, model: Any, assigned: Plain, lent: Plain) -> Plain:
    """The plain data of a fitted state. `model.learned` was a blend, a half-life or a measure."""
    options, learned, given = model.options, model.learned, model.given_baselines
    own: Plain = {}
    arrays: Arrays = {}
    if isinstance(learned, _Fields):
        arrays |= {f"factor_{n}": np.atleast_1d(v) for n, v in vars(learned.factors).items()}
        arrays |= {"blend_weights": learned.weights, "blend_typical": learned.typical}
    elif isinstance(learned, float):
        own["half_life_days"] = learned
    elif learned:
        own["substitute"] = learned.as_dict()
    lent = {name: value for name, value in lent.items() if value is not None}
    if "sim" in lent:
        assigned = {**assigned, "sim": lent.pop("sim").positional[0]}
    return {
        **{"trainset": trainset, "ratings": model.ratings, "assigned": assigned, "lent": lent},
        **{"user_based": options.user_based, "measure": vars(options.measure), "own": own},
        **{"baselines": asdict(options.baselines), "cache_mb": options.cache_mb},
        **{"given_baselines": given and vars(given), "learned": arrays},
    }
