"""One algorithm on one fold."""

import copy
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any

from surprise import AlgoBase, Prediction, SlopeOne, Trainset
from surprise.prediction_algorithms.knns import SymmetricAlgo

from ..algorithms.k_nearest import KNearest, test_by_assigning_k
from ..algorithms.predictor import Predictor
from ..algorithms.recommender import Recommender
from ..runtime.memory import require_memory
from .outcomes import Outcomes, Training
from .ranking import ranking_summary, relevant_items
from .results import Record

# What Surprise's kNNs allocate for each pair of users or items.
_BYTES_PER_PAIR = {"msd": 24, "cosine": 40, "pearson_baseline": 40, "pearson": 56}
_SLOPE_ONE_BYTES_PER_PAIR = 16


def require_room(algo: AlgoBase, trainset: Trainset) -> None:
    """Raises MemoryError for a Surprise algorithm whose dense matrices would not fit."""
    if isinstance(algo, SymmetricAlgo):
        n = trainset.n_users if algo.sim_options["user_based"] else trainset.n_items
        per_pair = _BYTES_PER_PAIR.get(str(algo.sim_options.get("name", "msd")).lower(), 8)
    elif isinstance(algo, SlopeOne):
        n, per_pair = trainset.n_items, _SLOPE_ONE_BYTES_PER_PAIR
    else:
        return
    require_memory(per_pair * n * n, f"Building its {n:,} x {n:,} matrices")


def run_trial(
    algo: AlgoBase, fold: tuple[Trainset, list[Any]], ks: Sequence[int] | None, top_n: int | None
) -> list[Record] | str:
    """A record for each k, or one without k; or why the algorithm does not fit in memory."""
    try:
        return _records(algo, *fold, ks, top_n)
    except MemoryError as error:
        return str(error) or "It ran out of memory."


def _records(
    algo: AlgoBase,
    trainset: Trainset,
    testset: list[Any],
    ks: Sequence[int] | None,
    top_n: int | None,
) -> list[Record]:
    require_room(algo, trainset)
    algo, training = copy.copy(algo), Training(trainset)
    if not isinstance(algo, Predictor):
        # Building the Python lists is part of making the fold, not of the algorithm's time.
        trainset = copy.copy(trainset)
        _ = trainset.ur, trainset.ir

    began = perf_counter()
    algo.fit(trainset)
    fit_time = perf_counter() - began

    own_k: Any = getattr(algo, "k", None)
    swept = ks if own_k is not None else None
    batches = _predictions(algo, testset, swept)
    records: list[Record] = []
    test_time = 0.0
    for k in swept or [own_k]:
        began = perf_counter()
        predictions = next(batches)
        test_time += perf_counter() - began
        outcomes = Outcomes.of(predictions, training, getattr(algo, "min_k", 1))
        records.append({"k": k, **outcomes.summary()})
        del predictions
        if top_n and isinstance(algo, Recommender):
            records[-1] |= _ranking_metrics(algo, k, testset, training, top_n)
    test_time /= len(records)
    times = {"fit_time": fit_time, "test_time": test_time, "time": fit_time + test_time}
    return [record | times for record in records]


def _ranking_metrics(
    algo: Recommender, k: int | None, testset: list[Any], training: Training, n: int
) -> dict[str, float]:
    if k is not None:
        algo = copy.copy(algo)
        algo.k = k
    relevant = relevant_items(testset, training)
    users = list(dict.fromkeys([*training.users.raw, *relevant]))
    return ranking_summary(algo.recommend_all(n, users), relevant, training, n)


def _predictions(
    algo: AlgoBase, testset: list[Any], ks: Sequence[int] | None
) -> Iterator[list[Prediction]]:
    if ks is None:
        yield algo.test(testset)
    elif isinstance(algo, KNearest):
        yield from algo.test_each_k(testset, ks)
    else:
        yield from test_by_assigning_k(algo, testset, ks)
