"""The --algo and -k options."""

import inspect
import json
import re
from dataclasses import fields
from typing import Any

import surprise
from surprise.prediction_algorithms.knns import SymmetricAlgo

from ..algorithms.catalog import ALGORITHMS
from ..data.baselines import BaselineOptions
from ..runtime import checks
from ..similarity.registry import MEASURES, SIM_OPTION_NAMES, MeasureChoice

ALGO_HELP = (
    "NAME or NAME:OPTION=VALUE,... such as ISP:k=20 or KNNBaseline:name=pearson_baseline,"
    "user_based=false. Keys of sim_options and bsl_options are given directly."
)

_SURPRISE = {
    name: found
    for name, found in vars(surprise).items()
    if inspect.isclass(found) and surprise.AlgoBase in found.__mro__[1:]
}
CLASSES: dict[str, Any] = (
    _SURPRISE | {f"surprise.{name}": found for name, found in _SURPRISE.items()} | ALGORITHMS
)
_BSL_OPTION_NAMES = {field.name for field in fields(BaselineOptions)}
_MOST_KS = 1000


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower().replace("none", "null"))
    except ValueError:
        return float(text) if re.fullmatch(r"\.\d+", text) else text


def _options(algorithm: Any, assignments: str) -> dict[str, Any]:
    """Puts each option where the class takes it."""
    signature = inspect.signature(algorithm).parameters
    parameters = set(signature)
    homes: dict[str, str | None] = {}
    if "bsl_options" in parameters or "sim_options" in parameters:
        homes |= dict.fromkeys(_BSL_OPTION_NAMES, "bsl_options")
    if "sim_options" in parameters:
        homes |= dict.fromkeys(SIM_OPTION_NAMES, "sim_options")
    homes |= dict.fromkeys(parameters - {"kwargs", "sim_options", "bsl_options"})
    options: dict[str, Any] = {}
    for assignment in filter(str.strip, assignments.split(",")):
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"Expected OPTION=VALUE after the algorithm's name, got {key!r}.")
        home = homes[checks.one_of(f"{algorithm.__name__} option", key, homes)]
        value = _value(text)
        if not home and isinstance(signature[key].default, int | float) and isinstance(value, str):
            raise ValueError(f"{algorithm.__name__}'s {key} cannot be {text!r}.")
        (options.setdefault(home, {}) if home else options)[key] = value
    return options


def build_algorithm(specification: str, seed: int) -> Any:
    name, _, assignments = specification.partition(":")
    spelt = {known.lower(): known for known in CLASSES}.get(name.strip().lower(), name)
    algorithm = CLASSES[checks.one_of("algorithm", spelt, CLASSES)]
    options = _options(algorithm, assignments)
    # Surprise ignores bad options, and ours would be found only after the data is read.
    BaselineOptions.parse(options.get("bsl_options"))
    if sim_options := options.get("sim_options"):
        theirs = issubclass(algorithm, SymmetricAlgo)
        names = [known for known in MEASURES if MEASURES[known].SURPRISE_RULES or not theirs]
        MeasureChoice.parse({"name": "msd"} | sim_options, names=names)
        checks.flag("user_based", sim_options.get("user_based", True))
    checks.whole_number("k", options.get("k", 1), 1)
    parameters = inspect.signature(algorithm).parameters
    quiet = {"verbose": False, "random_state": seed}
    return algorithm(**{key: quiet[key] for key in quiet if key in parameters} | options)


def parse_ks(text: str) -> list[int]:
    ks: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d+)(?:(?:\.\.|[-:])(\d+)(?::([1-9]\d*))?)?\s*", part)
        if found is None or int(found[2] or found[1]) < int(found[1]):
            raise ValueError(
                f"-k takes a list or a range, such as 10,40 or 10..100:10; got {text!r}."
            )
        first, last = int(found[1]), int(found[2] or found[1])
        steps = range(first, last + 1, int(found[3] or (10 if last - first >= 20 else 1)))
        ks += steps[: _MOST_KS + 1]
    if len(ks) > _MOST_KS:
        raise ValueError(f"-k gives more than {_MOST_KS} values; use a larger step.")
    return ks
