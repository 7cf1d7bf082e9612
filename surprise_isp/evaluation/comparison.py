"""Cross-validates several algorithms on the same folds."""

import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from surprise import AlgoBase, Dataset
from surprise.model_selection.split import get_cv

from ..data.folds import KFold
from ..runtime import checks
from ..runtime.progress import progress_bar
from .results import Comparison, Record
from .trial import run_trial

Algorithms: TypeAlias = Mapping[str, AlgoBase] | Iterable[AlgoBase] | AlgoBase


def compare(algos: Algorithms, data: Dataset, cv: Any = 5, *, progress: bool = False) -> Comparison:
    """The paper's metrics, MAE, RMSE and times, for each algorithm and fold.

    Args:
        algos: Any Surprise algorithms, as a list or by name. Copies of them are fitted. One that
            would not fit in memory is skipped, with a warning.
        data: Any Surprise dataset.
        cv: A Surprise splitter, or a number of folds, which are then seeded with 0.
        progress: Whether to show a progress bar.
    """
    return _cross_validate(algos, data, cv, None, progress)


def sweep(
    algos: Algorithms, data: Dataset, ks: Iterable[int], cv: Any = 5, *, progress: bool = False
) -> Comparison:
    """`compare` for each of `ks`, with one fit and one pass over the similarities per fold.

    An algorithm without a `k` is run once. `test_time` is the time for all ks over their number.
    """
    ascending = sorted({checks.whole_number("k", k, 1) for k in ks})
    if not ascending:
        raise ValueError("ks is empty; give at least one k.")
    return _cross_validate(algos, data, cv, ascending, progress)


def _by_name(algos: Algorithms) -> dict[str, AlgoBase]:
    if isinstance(algos, Mapping):
        named = dict(algos)
    else:
        named, seen = {}, Counter[str]()
        for algo in algos if isinstance(algos, Iterable) else [algos]:
            name = type(algo).__name__
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = algo
    if not named:
        raise ValueError("algos is empty; give at least one algorithm.")
    for algo in named.values():
        if not isinstance(algo, AlgoBase):
            raise TypeError(f"Expected an algorithm instance such as ISP(), got {algo!r}.")
    return named


def _cross_validate(
    algos: Algorithms, data: Dataset, cv: Any, ks: Sequence[int] | None, progress: bool
) -> Comparison:
    named = _by_name(algos)
    if cv is None or isinstance(cv, numbers.Integral):
        cv = KFold(5 if cv is None else cv, random_state=0)
    cv = get_cv(cv)
    n_trials = len(named) * cv.n_splits if getattr(cv, "n_splits", None) else None
    records: dict[str, list[Record]] = {name: [] for name in named}
    skipped: dict[str, str] = {}
    with progress_bar(progress, n_trials, "fit") as advance:
        for fold, (trainset, testset) in enumerate(cv.split(data)):
            for name, algo in named.items():
                try:
                    if name not in skipped:
                        found = run_trial(algo, trainset, testset, ks)
                        records[name] += [{"algorithm": name, "fold": fold, **r} for r in found]
                except MemoryError as error:
                    skipped[name] = str(error)
                advance(1)
    for name, reason in skipped.items():
        checks.warn(f"Skipped {name}. {reason}")
    return Comparison((r for name in named if name not in skipped for r in records[name]), skipped)
