"""One algorithm on one fold."""

import copy
import math
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any, NamedTuple

from surprise import AlgoBase, Prediction, SlopeOne, Trainset
from surprise.prediction_algorithms.knns import SymmetricAlgo

from ..algorithms.k_nearest import KNearest, test_by_assigning_k
from ..runtime.memory import require_memory
from ._reading import same_pairs
from .fold import Fold, Group, unwrapped
from .held_out import HeldOut
from .listing import make_lists
from .outcomes import Outcomes
from .sums import Sums, add_up, figures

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
