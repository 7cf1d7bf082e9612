"""`compare` and `sweep`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from surprise import AlgoBase

from ..algorithms.wrapper import WithLists
from ..runtime import checks
from .experiment import Experiment
from .fold import unwrapped
from .results import Comparison

Algorithms: TypeAlias = Mapping[str, AlgoBase] | Iterable[AlgoBase] | AlgoBase


@checks.known_keywords
def compare(
    algos: Algorithms,
    data: Any,
    cv: Any = 5,
    *,
    top_n: int | None = None,
    new_users: bool = False,
    max_users: int | None = None,
    breakdown: bool | int = False,
    client: Any = None,
    progress: bool = False,
) -> Comparison:
    """Metrics and times for each algorithm and fold, and which differences are real.

    Args:
        algos: Any Surprise algorithms, as a list or by name. Copies of them are fitted. One that
            would not fit in memory is skipped, with a warning.
        data: Any Surprise dataset, or a path or frame for `load_ratings`.
        cv: A splitter such as `TimeSplit()`, or a number of random folds, seeded with 0.
        top_n: Adds metrics for lists this long. An algorithm that has no lists of its own is
            ranked by its estimates.
        new_users: Whether those metrics count users without training ratings, who get only the
            fallback list.
        max_users: The most users to make lists for in a fold, as a seeded sample. By default all,
            unless ranking by estimates would take minutes.
        breakdown: Adds results by whether the user, or the item, had no, few or many training
            ratings. Few is up to 10, or up to the number given.
        client: A `distributed.Client` to spread the folds and algorithms over.
        progress: Whether to show a progress bar.
    """
    experiment = Experiment(top_n, new_users, max_users, breakdown, client, progress)
    return experiment.run(_by_name(algos), data, cv, None)


def sweep(
    algos: Algorithms, data: Any, ks: Iterable[int], cv: Any = 5, **options: Any
) -> Comparison:
    """`compare` for each of `ks`, with one fit and one pass over the similarities per fold.

    An algorithm without a `k` is run once. `test_time` is the time for all ks over their number.
    `options` are the keywords of `compare`.
    """
    ascending = sorted({checks.whole_number("k", k, 1) for k in ks})
    if not ascending:
        raise ValueError("ks is empty; give at least one k.")
    return Experiment(**options).run(_by_name(algos), data, cv, ascending)


def _by_name(algos: Algorithms) -> dict[str, AlgoBase]:
    if isinstance(algos, Mapping):
        named = dict(algos)
    else:
        named, seen = {}, Counter[str]()
        for algo in algos if isinstance(algos, Iterable) else [algos]:
            name = type(unwrapped(algo)).__name__ + " with lists" * isinstance(algo, WithLists)
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = algo
    if not named:
        raise ValueError("algos is empty; give at least one algorithm.")
    for algo in named.values():
        if not isinstance(algo, AlgoBase):
            raise TypeError(f"Expected an algorithm instance such as ISP(), got {algo!r}.")
    return named
