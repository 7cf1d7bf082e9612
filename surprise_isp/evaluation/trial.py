"""One algorithm on one fold: what the algorithms share there, the fit, and its scores."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from surprise import AlgoBase, Prediction, SlopeOne, SVDpp, Trainset
from surprise.prediction_algorithms.knns import SymmetricAlgo

from ..algorithms.k_nearest import KNearest, test_by_assigning_k
from ..algorithms.wrapper import WithLists
from ..data._objects import same_pairs
from ..data.ratings import Ratings
from ..data.trainset import ArrayTrainset, read_trainset
from ..recommend.methods import ListMethods
from ..runtime.arrays import Flags, Ids
from ..runtime.lazy import lazy, without_lazy
from ..runtime.memory import require_memory
from .held_out import HeldOut, Training
from .list_metrics import Audience, Lists, Relevance
from .metric_sums import Sums, add_up, figures
from .rating_metrics import Outcomes
from .results import Group

_LEVELS = ("none", "few", "many")


@dataclass(frozen=True)
class Scoring:
    """`few` is the most training ratings that count as few, or 0 for no breakdown."""

    top_n: int | None
    new_users: bool
    few: int

    @property
    def group_names(self) -> list[Group]:
        return list(product(("user", "item"), _LEVELS)) if self.few else []

    def groups(self, held_out: HeldOut) -> dict[Group, Flags]:
        """The rows of each."""
        counts = held_out.training_counts() if self.few else {}
        levels = {side: np.digitize(each, [1, self.few + 1]) for side, each in counts.items()}
        return {(s, level): levels[s] == _LEVELS.index(level) for s, level in self.group_names}


class Fold:
    def __init__(
        self,
        split: tuple[Trainset, list[Any]],
        scoring: Scoring,
        max_users: int | None,
        seed: int,
    ) -> None:
        self.trainset, testset = split
        self.scoring, self.held_out = scoring, HeldOut(testset, Training(self.trainset))
        self.groups = scoring.groups(self.held_out)
        self.audience = None
        if scoring.top_n:
            self.audience = Audience(self.held_out, scoring.new_users, max_users, seed)
            self.listed_users, self.relevance = self._list_groups(self.audience)

    def _list_groups(self, audience: Audience) -> tuple[Flags, dict[Group, Relevance]]:
        """Who needs a list, and what is relevant in each group."""
        listed, relevance = audience.users, {}
        for group, rows in self.groups.items():
            users = audience.users
            # The fallback list is scored here even if new users are left out elsewhere.
            if group == ("user", "none") and not self.scoring.new_users:
                users = audience.fallback_users
            listed = listed | users
            relevance[group] = Relevance(self.held_out, rows & users[self.held_out.users])
        return listed, relevance

    def __getstate__(self) -> dict[str, Any]:
        return without_lazy(self)

    def trainset_for(self, algo: AlgoBase) -> Trainset:
        """In the form that the algorithm reads, so that making the fold is not in its time."""
        if isinstance(unwrapped(algo), ListMethods):
            return copy.copy(self._on_arrays)
        return copy.copy(self._on_both if isinstance(algo, WithLists) else self._on_lists)

    @lazy
    def _on_arrays(self) -> Trainset:
        """A user's subclass may hold more than ratings, so it stays as it is."""
        if type(self.trainset) is Trainset:
            return ArrayTrainset(read_trainset(self.trainset))
        return self.trainset

    @lazy
    def _on_lists(self) -> Trainset:
        trainset = copy.copy(self.trainset)
        _ = trainset.ur, trainset.ir
        return trainset

    @lazy
    def _on_both(self) -> Trainset:
        if type(self._on_arrays) is ArrayTrainset:
            ratings = read_trainset(self._on_arrays)
            # Arrays have merged any repeats, which Surprise's algorithms must still see.
            if ratings.by_user.n_entries == self.trainset.n_ratings:
                return _WithBuiltLists(ratings, self._on_lists)
        return self._on_lists


class _WithBuiltLists(ArrayTrainset):
    """Until `ur` or `ir` is read, models take its arrays, and so share what is built from them."""

    def __init__(self, ratings: Ratings, on_lists: Trainset) -> None:
        super().__init__(ratings)
        self._on_lists = on_lists

    @lazy
    def ur(self) -> Any:
        return self._on_lists.ur

    @lazy
    def ir(self) -> Any:
        return self._on_lists.ir


def unwrapped(algo: AlgoBase) -> AlgoBase:
    """The algorithm that makes the estimates."""
    return unwrapped(algo.algo) if isinstance(algo, WithLists) else algo


# For one algorithm over all the folds: about a minute of SVD's. A count, unlike a time, gives the
# same sample on every machine.
_MOST_ESTIMATES = 10_000_000
# Reading this many ratings costs a kNN about as much as one estimate costs SVD.
_RATINGS_PER_ESTIMATE = 15
_FEWEST_USERS = 100


def affordable_users(trainset: Trainset, algo: AlgoBase, n_runs: int) -> int | None:
    """For how many users lists can be made that many times, or None if for any number."""
    if isinstance(algo, ListMethods):
        return None
    cost = trainset.n_items
    if isinstance(algo, SymmetricAlgo) and algo.sim_options["user_based"]:
        cost += trainset.n_ratings / _RATINGS_PER_ESTIMATE
    elif isinstance(algo, SymmetricAlgo | SlopeOne | SVDpp):
        cost *= 1 + trainset.n_ratings / trainset.n_users / _RATINGS_PER_ESTIMATE
    return max(_FEWEST_USERS, int(_MOST_ESTIMATES / n_runs / cost))


def make_lists(algo: AlgoBase, held_out: HeldOut, chosen: Flags, n: int) -> Lists:
    users = np.flatnonzero(chosen).astype(np.int32)
    if not isinstance(algo, ListMethods):
        return Lists(users, _by_estimate(algo, held_out, users, n))
    raw_users = held_out.user_ids.take(users)
    if type(algo).recommend_all is not ListMethods.recommend_all:
        return Lists.read(algo.recommend_all(n, raw_users), held_out, n)
    lister = algo.lister()
    batches = lister.batches(lister.request(n), raw_users, False)
    items = np.concatenate([batch.ranked.items for batch in batches])
    # A subclass may have fitted on a trainset of its own making, with other inner ids.
    numbers = held_out.item_ids.inner(lister.ranker.ratings.items.raw)
    numbers[numbers < 0] = len(held_out.item_ids)
    return Lists(users, np.append(numbers, np.int32(-1))[items])


def _by_estimate(algo: AlgoBase, held_out: HeldOut, users: Ids, n: int) -> Ids:
    """Surprise's recipe: `test` every unrated item, and sort. Ties go to the lower inner id."""
    training = held_out.training
    n_known, catalogue = len(training.users), np.arange(len(training.items), dtype=np.int32)
    lists = np.full((len(users), min(n, len(catalogue))), -1, np.int32)
    mean = training.by_user.data.mean()
    # New users come last. Nothing is known of them, so the first one's list serves for all.
    n_distinct = np.count_nonzero(users < n_known) + 1
    for row, user in enumerate(users[:n_distinct].tolist()):
        items = np.delete(catalogue, training.by_user.row(user)[0]) if user < n_known else catalogue
        raw_user = held_out.user_ids.raw[user]
        predictions = algo.test([(raw_user, item, mean) for item in training.items.take(items)])
        estimates = np.array([prediction[3] for prediction in predictions], np.float64)
        best = np.argsort(-estimates, kind="stable")[:n]
        lists[row, : len(best)] = items[best]
    if len(users) > n_distinct:
        lists[n_distinct:] = lists[n_distinct - 1]
    return lists


# What Surprise's kNNs allocate for each pair of users or items.
_BYTES_PER_PAIR = {"msd": 24, "cosine": 40, "pearson_baseline": 40, "pearson": 56}
_SLOPE_ONE_BYTES_PER_PAIR = 16


class Score(NamedTuple):
    """The figures for some test ratings, and the sums behind them."""

    figures: dict[str, float]
    sums: Sums


# By k, the score of each group. None stands for no k, and for all the test ratings.
Trial = dict[int | None, dict[Group | None, Score]]


def require_room(algo: AlgoBase, trainset: Trainset) -> None:
    """Raises MemoryError for a Surprise algorithm whose dense matrices would not fit."""
    algo = unwrapped(algo)
    if isinstance(algo, SymmetricAlgo):
        n = trainset.n_users if algo.sim_options["user_based"] else trainset.n_items
        per_pair = _BYTES_PER_PAIR.get(str(algo.sim_options.get("name", "msd")).lower(), 8)
    elif isinstance(algo, SlopeOne):
        n, per_pair = trainset.n_items, _SLOPE_ONE_BYTES_PER_PAIR
    else:
        return
    require_memory(per_pair * n * n, f"Building its {n:,} x {n:,} matrices")


def run_trial(algo: AlgoBase, fold: Fold, ks: Sequence[int] | None) -> Trial | str:
    """The scores, or why the algorithm does not fit in memory."""
    try:
        return _trial(algo, fold, ks)
    except MemoryError as error:
        return str(error) or "It ran out of memory."


def _trial(algo: AlgoBase, fold: Fold, ks: Sequence[int] | None) -> Trial:
    require_room(algo, fold.trainset)
    algo, trainset = copy.copy(algo), fold.trainset_for(algo)

    began = perf_counter()
    algo.fit(trainset)
    fit_time = perf_counter() - began

    own_k: Any = getattr(algo, "k", None)
    swept = ks if own_k is not None else None
    batches = _predictions(algo, fold.held_out.rows, swept)
    trial: Trial = {}
    test_time = 0.0
    for k in swept or [own_k]:
        began = perf_counter()
        predictions = list(next(batches))
        test_time += perf_counter() - began
        trial[k] = _score_predictions(predictions, fold, getattr(algo, "min_k", 1))
        del predictions
        if swept:
            algo.k = k
        for group, score in _score_lists(algo, fold).items():
            trial[k][group].figures.update(score.figures)
            trial[k][group].sums.update(score.sums)
    test_time /= len(trial)
    for scores in trial.values():
        scores[None].figures.update(
            fit_time=fit_time, test_time=test_time, time=fit_time + test_time
        )
    return trial


def _score(group: Group | None, sums: Sums, others: dict[str, float]) -> Score:
    # A group may well be empty in some fold, which must then not count in its mean.
    return Score(figures(sums, 0.0 if group is None else math.nan) | others, sums)


def _score_predictions(
    predictions: list[Prediction], fold: Fold, min_k: int
) -> dict[Group | None, Score]:
    held_out, groups = fold.held_out, fold.groups
    # A class with its own `test` may leave out or reorder ratings.
    if not same_pairs(predictions, held_out.rows):
        held_out = HeldOut(predictions, held_out.training)
        groups = fold.scoring.groups(held_out)
    parts = Outcomes(predictions, held_out, min_k).parts()
    scores: dict[Group | None, Score] = {
        None: _score(None, add_up(parts, held_out.bundles), {"n_ratings": len(predictions)})
    }
    for group, rows in groups.items():
        sums = add_up(parts, held_out.bundles, rows.nonzero()[0])
        scores[group] = _score(group, sums, {"n_ratings": int(rows.sum())})
    return scores


def _score_lists(algo: AlgoBase, fold: Fold) -> dict[Group | None, Score]:
    n = fold.scoring.top_n
    if n is None or fold.audience is None:
        return {}
    lists = make_lists(algo, fold.held_out, fold.listed_users, n)
    scores: dict[Group | None, Score] = {None: _score(None, *fold.audience.score(lists, n))}
    for group, relevance in fold.relevance.items():
        counts: dict[str, float] = {"n_list_users": int(relevance.users.sum())}
        scores[group] = _score(group, relevance.sums(lists, n), counts)
    return scores


def _predictions(
    algo: AlgoBase, testset: list[Any], ks: Sequence[int] | None
) -> Iterator[list[Prediction]]:
    if ks is None:
        yield algo.test(testset)
    elif isinstance(algo, KNearest):
        yield from algo.test_each_k(testset, ks)
    else:
        yield from test_by_assigning_k(algo, testset, ks)
