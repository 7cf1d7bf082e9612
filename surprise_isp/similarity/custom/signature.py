"""Reads what a user's function asks for from the names of its parameters."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from ...runtime import checks
from ..co_rating import correlation
from ..co_rating.traversal import CoRating

TERMS = ("x", "y", "xy", "xx", "yy", "dd")
SUMS = ("count", *(f"{prefix}_{term}" for prefix in ("sum", "centered") for term in TERMS))
INPUTS = (*SUMS, "a", "b", "scale", "levels", "n_y")
# For each value of the option `center`, the measure that subtracts the same.
CENTERS: dict[str, type[CoRating]] = {
    "mean": correlation.PCC,
    "shared_mean": correlation.AdjustedCosine,
    "middle": correlation.CPCC,
    "baseline": correlation.PearsonBaseline,
}


def name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


class Signature(NamedTuple):
    """A parameter is one of `INPUTS` if it has that name and no default, and else an option."""

    name: str
    inputs: tuple[str, ...]
    options: dict[str, Any]

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Signature":
        inputs, options = [], {}
        for name, found in inspect.signature(function).parameters.items():
            if found.kind not in (found.POSITIONAL_OR_KEYWORD, found.KEYWORD_ONLY):
                continue
            if name in INPUTS and found.default is found.empty:
                inputs.append(name)
            else:
                options[name] = found.default
        return cls(name_of(function), tuple(inputs), options)

    @property
    def option_names(self) -> set[str]:
        return {"center", *self.options}

    def checked_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A value for each of the function's options, and for `min_support` and `center`."""
        if "name" in self.options:
            raise ValueError(f"The measure {self.name} cannot have an option called 'name'.")
        defaults = {"min_support": 1, "center": "mean"} | self.options
        options = {key: given.get(key, default) for key, default in defaults.items()}
        for key, value in options.items():
            if value is inspect.Parameter.empty:
                raise ValueError(
                    f"The measure {self.name} has a parameter that is neither an input nor an "
                    f"option with a value. {checks.unknown_name('input', key, INPUTS)}"
                )
        if not self.inputs:
            raise ValueError(
                f"The measure {self.name} asks for no input. Give it parameters without defaults, "
                f"named from these: {', '.join(INPUTS)}."
            )
        if any(name in SUMS for name in self.inputs):
            checks.whole_number("min_support", options["min_support"], 0)
        if self.is_centered:
            checks.one_of("center", options["center"], CENTERS)
        return options

    @property
    def is_centered(self) -> bool:
        return any(name.startswith("centered_") for name in self.inputs)
