"""Cross-validates several algorithms on the same folds."""

import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from surprise import AlgoBase, Dataset
from surprise.model_selection.split import get_cv

from ..data.folds import KFold
from ..runtime import checks, cluster
from ..runtime.progress import progress_bar
from .results import Comparison, Record
from .trial import run_trial

Algorithms: TypeAlias = Mapping[str, AlgoBase] | Iterable[AlgoBase] | AlgoBase


def compare(
    algos: Algorithms,
    data: Dataset,
    cv: Any = 5,
    *,
    top_n: int | None = None,
    client: Any = None,
    progress: bool = False,
) -> Comparison:
    """The paper's metrics, MAE, RMSE and times, for each algorithm and fold.

    Args:
        algos: Any Surprise algorithms, as a list or by name. Copies of them are fitted. One that
            would not fit in memory is skipped, with a warning.
        data: Any Surprise dataset.
        cv: A Surprise splitter, or a number of folds, which are then seeded with 0.
        top_n: Adds ranking metrics for lists this long, for the algorithms of this package.
        client: A `distributed.Client` to spread the folds and algorithms over.
        progress: Whether to show a progress bar.
    """
    return _cross_validate(algos, data, cv, None, top_n, client, progress)


def sweep(
    algos: Algorithms,
    data: Dataset,
    ks: Iterable[int],
    cv: Any = 5,
    *,
    top_n: int | None = None,
    client: Any = None,
    progress: bool = False,
) -> Comparison:
    """`compare` for each of `ks`, with one fit and one pass over the similarities per fold.

    An algorithm without a `k` is run once. `test_time` is the time for all ks over their number.
    """
    ascending = sorted({checks.whole_number("k", k, 1) for k in ks})
    if not ascending:
        raise ValueError("ks is empty; give at least one k.")
    return _cross_validate(algos, data, cv, ascending, top_n, client, progress)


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


def _trials(
    named: dict[str, AlgoBase], folds: Iterable[Any], client: Any, *settings: Any
) -> Iterator[tuple[int, str, list[Record] | str]]:
    """(fold, name, what `run_trial` returned), fold by fold."""
    if client is None:
        for number, fold in enumerate(folds):
            for name, algo in named.items():
                yield number, name, run_trial(algo, fold, *settings)
        return
    futures = [
        (number, name, client.submit(run_trial, algo, fold, *settings, pure=False))
        for number, fold in enumerate(cluster.upload(client, fold) for fold in folds)
        for name, algo in named.items()
    ]
    for number, name, future in futures:
        yield number, name, future.result()


def _cross_validate(
    algos: Algorithms,
    data: Dataset,
    cv: Any,
    ks: Sequence[int] | None,
    top_n: int | None,
    client: Any,
    progress: bool,
) -> Comparison:
    named = _by_name(algos)
    if top_n is not None:
        checks.whole_number("top_n", top_n, 1)
    if cv is None or isinstance(cv, numbers.Integral):
        cv = KFold(5 if cv is None else cv, random_state=0)
    cv = get_cv(cv)
    n_trials = len(named) * cv.n_splits if getattr(cv, "n_splits", None) else None
    records: dict[str, list[Record]] = {name: [] for name in named}
    skipped: dict[str, str] = {}
    with progress_bar(progress, n_trials, "fit") as advance:
        for fold, name, found in _trials(named, cv.split(data), client, ks, top_n):
            if isinstance(found, str):
                skipped.setdefault(name, found)
            else:
                records[name] += [{"algorithm": name, "fold": fold, **record} for record in found]
            advance(1)
    for name, reason in skipped.items():
        checks.warn(f"Skipped {name}. {reason}")
    return Comparison((r for name in named if name not in skipped for r in records[name]), skipped)
