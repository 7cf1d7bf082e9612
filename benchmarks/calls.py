"""Every public call and command, on a small and a large synthetic set, to find the slow ones."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import surprise_isp
from surprise_isp import ISP, KFold, TimeSplit, load, make_ratings, metrics
from surprise_isp.algorithms.catalog import ALGORITHMS
from surprise_isp.data.dataset import columns_of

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
        "similar_items_matrix": partial(algo.similar_items_matrix, measure="own"),
        "recommendation_frame": partial(surprise_isp.recommendation_frame, algo),
        "write_recommendations": partial(
            surprise_isp.write_recommendations, algo, path.with_name(kind)
        ),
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
        "similar_items, own": partial(algo.similar_items, item, measure="own"),
        "get_neighbors": partial(algo.get_neighbors, 7, 10),
        "similar_users": partial(algo.similar_users, user),
    }
    times = {name: seconds(call) for name, call in once.items()}
    times |= {name: median_seconds(call, 3) for name, call in warm.items()}
    return {name: 1000 * time for name, time in times.items()}


def functions(data, csv):
    trainset, testset = next(KFold().split(data))
    algo = ISP().fit(trainset)
    predictions, lists = algo.test(testset), dict(algo.recommend_all())
    of_metrics = {
        "f1": (predictions, trainset),
        "ndcg": (lists, testset, trainset),
        "novelty": (lists, trainset),
    }
    one_fold = {"cv": TimeSplit(0.05)}
    calls = {
        "load_ratings": partial(surprise_isp.load_ratings, csv),
        "build_full_trainset": data.build_full_trainset,
        "KFold, five folds": lambda: list(KFold().split(data)),
        "TimeSplit": lambda: next(TimeSplit().split(data)),
        "TimeSplit, per user": lambda: next(TimeSplit(per_user=True).split(data)),
        "compare": partial(surprise_isp.compare, [ISP()], data, **one_fold),
        "compare, with lists": partial(surprise_isp.compare, [ISP()], data, top_n=10, **one_fold),
        "sweep": partial(surprise_isp.sweep, [ISP()], data, range(10, 101, 10), **one_fold),
        "tune": partial(surprise_isp.tune, ISP, {"k": [20, 40, 60]}, data, **one_fold),
    }
    calls |= {
        f"metrics.{name}": partial(getattr(metrics, name), *arguments)
        for name, arguments in of_metrics.items()
    }
    return [[name, 1000 * seconds(call)] for name, call in calls.items()]


def commands(folder, user, item):
    """Each in a new process, as from a shell."""
    lines = [
        "fit ratings.csv -o model.isp",
        "compare ratings.csv --folds 2",
        "predict model.isp ratings.csv -o estimates.csv",
        f"recommend model.isp --user {user}",
        "recommend model.isp --all -o lists.csv",
        "recommend model.isp --all --reasons 2 -o reasons.csv",
        f"explain model.isp {user} {item}",
        f"similar model.isp {item}",
        "similar model.isp --all -o similar.csv",
        f"update model.isp --remove-user {user}",
    ]
    for line in lines:
        arguments = [sys.executable, "-m", "surprise_isp", *line.split()]
        run = partial(subprocess.run, arguments, cwd=folder, check=True, capture_output=True)
        yield line, 1000 * seconds(run)


def write_csv(data, path):
    table = columns_of(data)
    rows = np.column_stack([table.users, table.items, table.ratings, table.times])
    np.savetxt(path, rows, "%d", ",", header="user,item,rating,timestamp", comments="")


if __name__ == "__main__":
    for shape in SHAPES:
        data, title = make_ratings(*shape, seed=3, times=True), f"Milliseconds for {shape}"
        fold = next(TimeSplit(0.05).split(data))
        with tempfile.TemporaryDirectory() as folder:
            columns = [milliseconds(kind, *fold, Path(folder, "model")) for kind in ALGORITHMS]
            rows = ([call, *(column[call] for column in columns)] for call in columns[0])
            print_table(f"{title} users, items, ratings", ["Method", *ALGORITHMS], rows)
            write_csv(data, csv := Path(folder, "ratings.csv"))
            print_table(title, ["Function", "Milliseconds"], functions(data, csv))
            print_table(title, ["Command", "Milliseconds"], commands(folder, 7, 7))
