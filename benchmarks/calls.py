"""Every public call of every class, on a small and a large synthetic set, to find the slow ones."""

import tempfile
from functools import partial
from pathlib import Path

from surprise_isp import TimeSplit, load, make_ratings
from surprise_isp.algorithms.catalog import ALGORITHMS

from .harness import median_seconds, print_table, seconds

SHAPES = [(300, 2000, 6000), (40_000, 30_000, 2_000_000)]


def milliseconds(kind, trainset, testset, path):
    """Calls for one pair or user are timed warm, and the others once."""
    algo = ALGORITHMS[kind](verbose=False)
    users, items = [row[0] for row in testset], [row[1] for row in testset]
    user, item = trainset.to_raw_uid(7), trainset.to_raw_iid(7)
    history = {trainset.to_raw_iid(inner): 1 + inner % 5 for inner in range(30)}
    once = {
        "fit": partial(algo.fit, trainset),
        "test": partial(algo.test, testset),
        "predict_many": partial(algo.predict_many, users, items),
        "recommend_all": lambda: list(algo.recommend_all()),
        "similar_items_all": lambda: list(algo.similar_items_all()),
        "update": partial(algo.update, testset[:1000]),
        "save": partial(algo.save, path),
        "load": partial(load, path),
    }
    warm = {
        "predict": partial(algo.predict, user, item),
        "recommend": partial(algo.recommend, user),
        "by estimate": partial(algo.recommend, user, rank_by="estimate"),
        "history": partial(algo.recommend, history=history),
        "reasons": partial(algo.reasons, user, item),
        "explain": partial(algo.explain, user, item),
        "similar_items": partial(algo.similar_items, item),
        "similar_users": partial(algo.similar_users, user),
    }
    times = {name: seconds(call) for name, call in once.items()}
    times |= {name: median_seconds(call, 3) for name, call in warm.items()}
    return {name: 1000 * time for name, time in times.items()}


if __name__ == "__main__":
    for shape in SHAPES:
        fold = next(TimeSplit(0.05).split(make_ratings(*shape, seed=3, times=True)))
        with tempfile.TemporaryDirectory() as folder:
            columns = [milliseconds(kind, *fold, Path(folder, "model")) for kind in ALGORITHMS]
        rows = ([call, *(column[call] for column in columns)] for call in columns[0])
        print_table(f"Milliseconds for {shape} users, items, ratings", ["Call", *ALGORITHMS], rows)
