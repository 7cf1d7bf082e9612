"""`compare` and `sweep`: several algorithms on the same folds."""

import numbers
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, TypeAlias

from surprise import AlgoBase, Dataset, Trainset
from surprise.model_selection.split import get_cv

from ..algorithms.wrapper import WithLists
from ..data.folds import KFold
from ..loading.load import load_ratings
from ..runtime import checks, cluster
from ..runtime.progress import progress_bar
from .bootstrap import paired_differences
from .results import Comparison, Group, Variant
from .trial import Fold, Scoring, Trial, affordable_users, run_trial, unwrapped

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


_FEW_RATINGS = 10
# Assumed of a splitter that does not say.
_USUAL_N_FOLDS = 5


class Experiment:
    """The keywords of `compare`, checked, for one run."""

    @checks.known_keywords
    def __init__(
        self,
        top_n: int | None = None,
        new_users: bool = False,
        max_users: int | None = None,
        breakdown: bool | int = False,
        client: Any = None,
        progress: bool = False,
    ) -> None:
        few = _FEW_RATINGS if breakdown is True else breakdown or 0
        self._scoring = Scoring(
            None if top_n is None else checks.whole_number("top_n", top_n, 1),
            checks.flag("new_users", new_users),
            checks.whole_number("breakdown", few, 0),
        )
        self._max_users = max_users
        if max_users is not None:
            self._max_users = checks.whole_number("max_users", max_users, 1)
        self._client, self._progress = client, progress
        # For each fold with a sample, how many users it was drawn from.
        self._sampled_from: list[int] = []

    def run(
        self, named: dict[str, AlgoBase], data: Any, cv: Any, ks: Sequence[int] | None
    ) -> Comparison:
        if cv is None or isinstance(cv, numbers.Integral):
            cv = KFold(5 if cv is None else cv, random_state=0)
        cv = get_cv(cv)
        # A splitter that holds its own folds may be given None.
        if not isinstance(data, Dataset | Trainset | None) and not hasattr(data, "raw_ratings"):
            data = load_ratings(data)
        n_folds = cv.get_n_folds() if hasattr(cv, "get_n_folds") else getattr(cv, "n_splits", None)
        folds = self._folds(cv.split(data), named.values(), n_folds or _USUAL_N_FOLDS, ks)
        trials: dict[str, list[Trial]] = {name: [] for name in named}
        skipped: dict[str, str] = {}
        with progress_bar(self._progress, n_folds and len(named) * n_folds, "fit") as advance:
            for name, found in self._trials(named, folds, ks):
                if isinstance(found, str):
                    skipped.setdefault(name, found)
                else:
                    trials[name].append(found)
                advance(1)
        for name, reason in skipped.items():
            checks.warn(f"Skipped {name}. {reason}")
            del trials[name]
        results = _gather(trials, None)
        parts = {group: _gather(trials, group) for group in self._scoring.group_names}
        results.breakdown = {group: part for group, part in parts.items() if part.differences}
        results.skipped, results.notes = skipped, self._notes(results)
        return results

    def _folds(
        self,
        splits: Iterable[tuple[Trainset, list[Any]]],
        algos: Collection[AlgoBase],
        n_folds: int,
        ks: Sequence[int] | None,
    ) -> Iterator[Fold]:
        n_runs = [n_folds * (len(ks) if ks and hasattr(algo, "k") else 1) for algo in algos]
        for number, split in enumerate(splits):
            limits = map(partial(affordable_users, split[0]), algos, n_runs)
            max_users = self._max_users or min(filter(None, limits), default=None)
            fold = Fold(split, self._scoring, max_users, seed=number)
            if fold.audience and fold.audience.is_sample:
                self._sampled_from.append(fold.audience.n_eligible)
            yield fold

    def _trials(
        self, named: dict[str, AlgoBase], folds: Iterable[Fold], ks: Sequence[int] | None
    ) -> Iterator[tuple[str, Trial | str]]:
        """Each name with what `run_trial` returned, fold by fold."""
        if self._client is None:
            for fold in folds:
                for name, algo in named.items():
                    yield name, run_trial(algo, fold, ks)
            return
        futures = [
            (name, self._client.submit(run_trial, algo, uploaded, ks, pure=False))
            for uploaded in (cluster.upload(self._client, fold) for fold in folds)
            for name, algo in named.items()
        ]
        for name, future in futures:
            yield name, future.result()

    def _notes(self, results: Comparison) -> list[str]:
        notes: list[str] = []
        if not results:
            return notes
        summary = results.summary()[0]
        each = " a fold" if results[-1]["fold"] else ""
        if self._scoring.top_n:
            users = f"{summary['n_list_users']:,.0f}"
            if self._sampled_from:
                users += f" of the {fmean(self._sampled_from):,.0f}"
            notes.append(
                f"Lists of {self._scoring.top_n} are scored for {users} users{each} who have a "
                "relevant item."
            )
            if self._sampled_from:
                notes.append("Only they got lists, which lowers coverage. max_users sets how many.")
            if n_new := round(summary["n_fallback_users"]):
                counted = "counted" if self._scoring.new_users else "left out (see new_users)"
                notes.append(
                    f"{n_new:,} new users{each} can get only the fallback list, and are {counted}."
                )
        if self._scoring.few:
            notes.append(f"Few is 1 to {self._scoring.few} training ratings.")
        return notes


def _gather(trials: dict[str, list[Trial]], group: Group | None) -> Comparison:
    records, sums = [], dict[Variant, list[Any]]()
    for name, folds in trials.items():
        for number, trial in enumerate(folds):
            for k, scores in trial.items():
                records.append({"algorithm": name, "fold": number, "k": k, **scores[group].figures})
                sums.setdefault((name, k), []).append(scores[group].sums)
    results = Comparison(records)
    results.differences = paired_differences(sums)
    return results
