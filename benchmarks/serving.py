"""Top-N lists and model files. Name parts to run only those: quality, speed, files."""

import heapq
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
import surprise

from surprise_isp import ISP, ISPPlus, KFold, load, metrics
from surprise_isp.algorithms.catalog import ALGORITHMS

from . import datasets, lenskit_peer
from .harness import median_seconds, print_table, ratio, seconds

# LensKit takes milliseconds per user, so it lists for a seeded sample of them.
SAMPLE = 2000


def sample_of(trainset):
    return np.random.default_rng(0).permutation(trainset.n_users)[:SAMPLE]


def lenskit_lists(task, trainset, testset):
    arrays = lenskit_peer.as_arrays(trainset, testset) | {"list_users": sample_of(trainset)}
    return lenskit_peer.run(task, arrays)


def _ndcgs(trainset, testset):
    ratings = trainset.ratings
    users = ratings.users.take(sample_of(trainset))
    by_count = np.argsort(-ratings.by_item.sizes, kind="stable")

    def popular(user):
        rated = ratings.by_user.row(trainset.to_inner_uid(user))[0]
        best = by_count[: len(rated) + 10]
        return ratings.items.take(best[~np.isin(best, rated)])

    theirs = lenskit_lists("implicit", trainset, testset)["lists"]
    sampled = set(users)
    held_out = [row for row in testset if row[0] in sampled]
    everyone = [
        {user: popular(user) for user in users},
        {
            user: ratings.items.take(np.array(items))
            for user, items in zip(users, theirs, strict=True)
        },
        *(make().fit(trainset).recommend_all(10, users) for make in (ISP, ISPPlus)),
    ]
    return [metrics.ndcg(lists, held_out, trainset) for lists in everyone]


def quality():
    def row(name):
        folds = KFold(5, random_state=0).split(datasets.load(name))
        popular, *others = map(mean, zip(*(_ndcgs(*fold) for fold in folds), strict=True))
        return [name, f"{popular:.4f}", *(f"{x:.4f} ({x / popular:.2f}x)" for x in others)]

    header = ["Data", "Most popular", "LensKit's implicit item kNN", "ISP", "ISPPlus"]
    print_table("nDCG@10", header, map(row, datasets.PATHS))


def _quiet(name):
    return partial(ALGORITHMS[name], verbose=False)


def _list_times(name):
    trainset, testset = next(KFold(5, random_state=0).split(datasets.load(name)))
    theirs = lenskit_lists("explicit", trainset, testset)
    yield name, "LensKit's item kNN", 1e6 * theirs["per_user"], None
    for kind in ALGORITHMS:
        # Each pass has a new model, so that it pays for what ranking builds on first use.
        passes = [
            seconds(partial(list, _quiet(kind)().fit(trainset).recommend_all())) for _ in range(3)
        ]
        ours = median(passes) / trainset.n_users
        yield name, kind, 1e6 * ours, ratio(theirs["per_user"], ours)

    yield name, "One LensKit query", 1e6 * theirs["single"], None
    ratings, algo = trainset.ratings, ISP().fit(trainset)
    calls = defaultdict(list)
    for user in sample_of(trainset)[:200]:
        items, values = ratings.by_user.row(user)
        history = dict(zip(ratings.items.take(items), values.tolist(), strict=True))
        calls["a user"].append(seconds(partial(algo.recommend, ratings.users.raw[user])))
        calls["a history"].append(seconds(partial(algo.recommend, history=history)))
    for label, times in calls.items():
        yield (
            name,
            f"One ISP call, {label}",
            1e6 * median(times),
            ratio(theirs["single"], median(times)),
        )


def _by_estimate():
    [(trainset, _)] = datasets.surprise_folds("ml-100k", 1)

    def recipe(algo):
        by_user = defaultdict(list)
        for prediction in algo.test(trainset.build_anti_testset()):
            by_user[prediction.uid].append((prediction.est, prediction.iid))
        return {user: heapq.nlargest(10, found) for user, found in by_user.items()}

    theirs = min(
        seconds(
            partial(
                recipe,
                surprise.KNNBasic(sim_options={"user_based": side}, verbose=False).fit(trainset),
            )
        )
        for side in (True, False)
    )
    for min_ratings in (5, 1):
        options = {"rank_by": "estimate", "min_ratings": min_ratings}
        ours = median(
            seconds(partial(list, ISP().fit(trainset).recommend_all(**options))) for _ in range(5)
        )
        yield min_ratings, ours, theirs, ratio(theirs, ours)


def speed():
    rows = (row for name in ("ml-1m", "epinions") for row in _list_times(name))
    print_table("Top-10 lists", ["Data", "Model", "Microseconds per user", "Ratio"], rows)
    header = ["min_ratings", "ISP", "KNNBasic on the anti-testset", "Ratio"]
    print_table("All of ML-100K by estimate, in seconds", header, _by_estimate())


def files():
    def row(kind, path):
        def refit():
            return _quiet(kind)().fit(datasets.load("ml-1m").build_full_trainset())

        refit().save(path)
        loading, fitting = median_seconds(partial(load, path)), median_seconds(refit, 3)
        return kind, loading, fitting, ratio(fitting, loading)

    with tempfile.TemporaryDirectory() as folder:
        rows = (row(kind, Path(folder, "model")) for kind in ALGORITHMS)
        print_table("ML-1M, in seconds", ["Class", "load", "Read and refit", "Ratio"], rows)


PARTS = {"quality": quality, "speed": speed, "files": files}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
