"""`tune`: a grid search on any metric."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

from surprise import AlgoBase, Dataset

from ..algorithms.k_nearest import KNearest
from ..algorithms.surprise_compat import is_our_class
from ..data.dataset import is_rated
from ..runtime import checks
from .comparison import DEFAULT_TOP_N, all_skipped, compare, sweep, unused_name
from .metric_sums import METRICS
from .results import Comparison, Variant, refuse_rating_metric, variant_of

Setting = dict[str, Any]
Grid = Mapping[str, Any]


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
    metric: str | None = None,
    **options: Any,
) -> Tuning:
    """Compares every combination of options on the same folds, and picks the best.

    Args:
        algo_class: An algorithm's class, or any function from options to an algorithm.
        param_grid: The values to try for each option, as for Surprise's `GridSearchCV`; or a list
            of such grids.
        metric: Any metric of `compare`; by default "rmse", or "ndcg" for data without ratings. For
            one of lists, `top_n` is 10 unless it is given.
        options: The keywords of `compare`. `baseline` may be a dict of options that picks out one
            setting, such as `{"k": 40}`.
    """
    if metric is not None:
        of_lists = METRICS[checks.one_of("metric", metric, METRICS)].of_lists
        if of_lists and options.get("top_n") is None:
            options["top_n"] = DEFAULT_TOP_N
        if isinstance(data, Dataset) and not is_rated(data):
            refuse_rating_metric(metric)
    if not callable(algo_class):
        raise TypeError(
            f"tune takes a class such as ISP, got a {type(algo_class).__name__} object."
        )
    grids: list[Grid] = [param_grid] if isinstance(param_grid, Mapping) else list(param_grid)
    if not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise TypeError(f"param_grid must be a dict or a list of dicts, got {param_grid!r}.")
    ks = None
    # One fit serves every k, but then the time of each is not known.
    if len(grids) == 1 and _can_sweep(algo_class, grids[0]) and not str(metric).endswith("time"):
        ks = _choices("k", grids[0]["k"])
        grids = [{key: values for key, values in grids[0].items() if key != "k"}]
    settings = _named([setting for grid in grids for setting in _settings(grid)], algo_class)
    algos = {name: _build(algo_class, setting) for name, setting in settings.items()}
    if isinstance(options.get("baseline"), Mapping):
        options["baseline"] = _setting_with(options["baseline"], settings, ks)
    found = sweep(algos, data, ks, cv, **options) if ks else compare(algos, data, cv, **options)
    if not found:
        raise all_skipped(found, "setting")

    tuning, metric = Tuning(found), found.chosen_metric(metric)
    vars(tuning).update(vars(found), metric=metric)
    tuning.params = {
        (name, k): ({"k": k} if ks else {}) | settings[name] for name, k in map(variant_of, found)
    }
    best = found.best(metric)
    tuning.best_params, tuning.best_score = tuning.params[variant_of(best)], best[metric]
    tuning.best_estimator = _build(algo_class, tuning.best_params)
    rivals = found.differences if found.from_best is None else found.from_best
    doubt = ""
    if any(row["metric"] == metric and math.isnan(row["low"]) for row in rivals):
        doubt = ", but from too few users to trust"
        advice = [note for note in found.notes if "too few users" in note]
        checks.warn(" ".join([f"The best setting by {metric} may be chance.", *advice]))
    tuning.notes = [*found.notes, f"Best by {metric}{doubt}: {tuning.best_params}"]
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
    counts = Counter(option for options in spelt for option in options)
    # A key is shown with its parents only if it occurs under several.
    keys = Counter(path[-1] for path in {path for path, _ in counts})
    named: dict[str, Setting] = {}
    for setting, options in zip(settings, spelt, strict=True):
        name = ", ".join(
            f"{'.'.join(path) if keys[path[-1]] > 1 else path[-1]}={value}"
            for path, value in options
            if counts[path, value] < len(settings)
        )
        # Different values can print alike, as two lambdas or two long arrays do.
        named[unused_name(name or getattr(algo_class, "__name__", "default"), named)] = setting
    return named


def _spelt(setting: Grid, parents: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], str]]:
    """Each option's path of keys, and its value as text."""
    options = []
    for key, value in setting.items():
        path = (*parents, str(key))
        if isinstance(value, Mapping):
            options += _spelt(value, path)
        else:
            options.append((path, getattr(value, "__name__", None) or str(value)))
    return options


def _setting_with(wanted: Grid, settings: dict[str, Setting], ks: list[int] | None) -> Variant:
    """The one variant that has those options."""
    matches = [
        (name, k)
        for name, setting in settings.items()
        for k in (dict.fromkeys(ks) if ks else [None])
        if set(_spelt(wanted)) <= set(_spelt(({"k": k} if ks else {}) | setting))
    ]
    if len(matches) != 1:
        raise ValueError(f"baseline must pick out one setting, but {wanted} fits {len(matches)}.")
    return matches[0]
