"""`tune`: a grid search on any metric."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

from surprise import AlgoBase

from ..algorithms.k_nearest import KNearest
from ..algorithms.surprise_compat import is_our_class
from ..runtime import checks
from .comparison import compare, sweep
from .metric_sums import METRICS
from .results import Comparison, Variant, variant_of

Setting = dict[str, Any]
Grid = Mapping[str, Any]

_DEFAULT_TOP_N = 10


class Tuning(Comparison):
    """The comparison of a grid's settings.

    Attributes:
        params: The options behind each algorithm name and k.
        best_params: The options that did best in `metric`.
        best_score: Their mean over the folds.
        best_estimator: An algorithm with those options, not yet fitted.
    """

    metric: str
    params: dict[Variant, Setting]
    best_params: Setting
    best_score: float
    best_estimator: AlgoBase


def tune(
    algo_class: Callable[..., AlgoBase],
    param_grid: Grid | Iterable[Grid],
    data: Any,
    cv: Any = 5,
    *,
    metric: str = "rmse",
    **options: Any,
) -> Tuning:
    """Compares every combination of options on the same folds, and picks the best.

    Args:
        algo_class: An algorithm's class, or any function from options to an algorithm.
        param_grid: The values to try for each option, as for Surprise's `GridSearchCV`; or a list
            of such grids.
        metric: Any metric of `compare`. For one of lists, `top_n` is 10 unless it is given.
        options: The keywords of `compare`.
    """
    if METRICS[checks.one_of("metric", metric, METRICS)].of_lists and options.get("top_n") is None:
        options["top_n"] = _DEFAULT_TOP_N
    if not callable(algo_class):
        raise TypeError(
            f"tune takes a class such as ISP, got a {type(algo_class).__name__} object."
        )
    grids: list[Grid] = [param_grid] if isinstance(param_grid, Mapping) else list(param_grid)
    if not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise TypeError(f"param_grid must be a dict or a list of dicts, got {param_grid!r}.")
    ks = None
    # One fit serves every k, but then the time of each is not known.
    if len(grids) == 1 and _can_sweep(algo_class, grids[0]) and not metric.endswith("time"):
        ks = _choices("k", grids[0]["k"])
        grids = [{key: values for key, values in grids[0].items() if key != "k"}]
    settings = _named([setting for grid in grids for setting in _settings(grid)], algo_class)
    algos = {name: _build(algo_class, setting) for name, setting in settings.items()}
    found = sweep(algos, data, ks, cv, **options) if ks else compare(algos, data, cv, **options)
    if not found:
        raise MemoryError("Every setting was skipped.")

    tuning = Tuning(found)
    vars(tuning).update(vars(found), metric=metric)
    tuning.params = {
        (name, k): ({"k": k} if ks else {}) | settings[name] for name, k in map(variant_of, found)
    }
    best = found.best(metric)
    tuning.best_params, tuning.best_score = tuning.params[variant_of(best)], best[metric]
    tuning.best_estimator = _build(algo_class, tuning.best_params)
    tuning.notes = [*found.notes, f"Best by {metric}: {tuning.best_params}"]
    return tuning


def _build(algo_class: Callable[..., AlgoBase], setting: Setting) -> AlgoBase:
    # Surprise adds keys to the dicts that it is given.
    return algo_class(**{k: dict(v) if isinstance(v, dict) else v for k, v in setting.items()})


def _can_sweep(algo_class: Any, grid: Grid) -> bool:
    """A subclass or a function might use k as it fits."""
    is_ours = isinstance(algo_class, type) and is_our_class(algo_class)
    return is_ours and issubclass(algo_class, KNearest) and "k" in grid


def _choices(name: str, values: Any) -> list[Any]:
    """A dict is a grid of its own, and a single value is the only choice."""
    if isinstance(values, Mapping):
        return _settings(values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    choices = list(values.tolist() if hasattr(values, "tolist") else values)
    if not choices:
        raise ValueError(f"param_grid has no values for {name!r}.")
    return choices


def _settings(grid: Grid) -> list[Setting]:
    choices = [_choices(name, values) for name, values in grid.items()]
    return [dict(zip(grid, values, strict=True)) for values in product(*choices)]


def _named(settings: list[Setting], algo_class: Any) -> dict[str, Setting]:
    """Each setting under the options in which it differs from another."""
    spelt = [_spelt(setting) for setting in settings]
    counts = Counter(option for options in spelt for option in set(options))
    named = {}
    for setting, options in zip(settings, spelt, strict=True):
        name = ", ".join(option for option in options if counts[option] < len(settings))
        named[name or getattr(algo_class, "__name__", "default")] = setting
    return named


def _spelt(setting: Mapping[str, Any]) -> list[str]:
    return [
        option
        for key, value in setting.items()
        for option in (_spelt(value) if isinstance(value, Mapping) else [f"{key}={value}"])
    ]
