"""Opens what `surprise.dump` and pickle stored with earlier versions, whose classes have moved."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

from ..blend.estimates import Blend
from ..data._csr import CSR
from ..recommend import records
from ..runtime.arrays import Floats
from .state import FitOptions, Model

_PACKAGE = __name__.partition(".")[0]
_MOVED: dict[str, dict[str, Any]] = {
    "algorithms.model": {"Model": SimpleNamespace},
    "blend.engine": {"Blend": Blend},
    "data._lists": {"Lists": CSR},
    "serving": {},
    "serving.records": vars(records),
}

for _name, _members in _MOVED.items():
    _module = sys.modules[f"{_PACKAGE}.{_name}"] = ModuleType(f"{_PACKAGE}.{_name}")
    vars(_module).update({key: value for key, value in _members.items() if key[0].isupper()})

# Modules of higher layers, by name, since they cannot be imported from here.
_RENAMED = {
    "evaluation.records": "evaluation.results",
    "evaluation.tuning": "evaluation.grid_search",
}


def _class_in(module: str, name: str) -> Any:
    if not name[0].isupper():
        raise AttributeError(name)
    return getattr(import_module(f"{_PACKAGE}.{module}"), name)


for _name, _target in _RENAMED.items():
    _module = sys.modules[f"{_PACKAGE}.{_name}"] = ModuleType(f"{_PACKAGE}.{_name}")
    vars(_module)["__getattr__"] = partial(_class_in, _target)


def take_old_model(state: dict[str, Any]) -> tuple[Model, Floats | None] | None:
    """Takes the fitted parts out of an algorithm's attributes: its model, and its own `sim`."""
    if (old := state.pop("_fitted")) is None:
        return None
    options = FitOptions(old.user_based, old.choice, old.baseline_options, old.cache_mb)
    for name in ("_built_engine", "_blend", "_substitute_choice"):
        state.pop(name, None)
    model = Model(old.ratings, options, given_baselines=old.given_baselines)
    return model, old.matrix
