"""Top-N lists and model files. Name parts to run only those: ease, speed, bounds, files."""

import copy
import heapq
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import joblib
import numpy as np
import surprise

from surprise_isp import ISP, ISPPlus, KFold, load, load_ratings, make_ratings
from surprise_isp.algorithms.catalog import ALGORITHMS

from . import datasets, lenskit_peer
from .harness import median_seconds, print_table, ratio, seconds
from .list_quality import Fold

# LensKit takes milliseconds per user, so it lists for a seeded sample of them.
SAMPLE = 2000
KINDS = ("ISP", "ISPZ", "ISPPlus", "KNNBasic", "KNNWithMeans", "KNNWithZScore", "KNNBaseline")


def sample_of(trainset):
    return np.random.default_rng(0).permutation(trainset.n_users)[:SAMPLE]


def lenskit_lists(trainset, testset):
    arrays = lenskit_peer.as_arrays(trainset, testset) | {"list_users": sample_of(trainset)}
    return lenskit_peer.run("lists", arrays)


def irspack_ease(matrix, n=10):
    """From its matrix to every user's top n."""
    from irspack import DenseSLIMRecommender
    from irspack.utils.id_mapping import retrieve_recommend_from_score

    model = DenseSLIMRecommender(matrix, reg=500).learn()
    scores = model.get_score_remove_seen_block(0, matrix.shape[0])
    return retrieve_recommend_from_score(scores, [], n, joblib.cpu_count())


def ease():
    """Ours gets a new trainset each time."""

    def times(fold):
        matrix = Fold(*fold).matrix()
        return seconds(lambda: list(ISP().fit(fold[0]).recommend_all())), seconds(
            partial(irspack_ease, matrix)
        )

    folds = KFold(5, random_state=0).split(datasets.load("ml-1m"))
    ours, others = map(median, zip(*map(times, folds), strict=True))
    header = ["Data", "ISP", "irspack's EASE", "Ratio"]
    print_table(
        "Fit + lists for all users, in seconds",
        header,
        [["ml-1m", ours, others, ratio(others, ours)]],
    )


def _warm_calls(algo, users):
    """The median seconds of a user's list and of a history's, once each has been asked for."""
    ratings, calls = algo.trainset.ratings, defaultdict(list)
    for user in users:
        items, values = ratings.by_user.row(user)
        history = dict(zip(ratings.items.take(items), values.tolist(), strict=True))
        algo.recommend(ratings.users.raw[user])
        calls["a user"].append(seconds(partial(algo.recommend, ratings.users.raw[user])))
        calls["a history"].append(seconds(partial(algo.recommend, history=history)))
    return {label: median(times) for label, times in calls.items()}


def bounds():
    """One list, as the catalogue grows and for the worst cases."""

    def rows():
        for n_items in (3700, 37_000):
            algo = ISP().fit(make_ratings(6000, n_items, 10**6).build_full_trainset())
            for label, time in _warm_calls(algo, range(200)).items():
                yield f"ISP, {label}, {n_items:,} items", 1000 * time
        rng = np.random.default_rng(0)
        pairs = np.unique(
            np.c_[rng.integers(1, 30_000, 3 * 10**6), rng.integers(0, 300_000, 3 * 10**6)], axis=0
        )
        pairs = np.r_[pairs, np.c_[np.zeros(100_000, int), np.arange(100_000)]]
        trainset = load_ratings(np.c_[pairs, rng.integers(1, 6, len(pairs))]).build_full_trainset()
        for make in (ISP, ISPPlus):
            algo, name = make().fit(trainset), make.__name__
            algo.recommend(1)
            yield (
                f"{name}, a new user, 300,000 equally popular items",
                1000 * median(seconds(partial(algo.recommend, u)) for u in range(2, 22)),
            )
            yield f"{name}, a user with 100,000 ratings", 1000 * seconds(partial(algo.recommend, 0))

    print_table("One list", ["Case", "Milliseconds"], rows())


def _quiet(name):
    return partial(ALGORITHMS[name], verbose=False)


def _list_times(name):
    trainset, testset = next(KFold(5, random_state=0).split(datasets.load(name)))
    theirs = lenskit_lists(trainset, testset)
    yield name, "LensKit's item kNN", 1e6 * theirs["per_user"], None
    for kind in KINDS:
        # Each pass has a new trainset, so that it pays for what lists learn on first use.
        passes = [
            seconds(partial(list, _quiet(kind)().fit(copy.deepcopy(trainset)).recommend_all()))
            for _ in range(3)
        ]
        ours = median(passes) / trainset.n_users
        yield name, kind, 1e6 * ours, ratio(theirs["per_user"], ours)

    yield name, "One LensKit query", 1e6 * theirs["single"], None
    for label, time in _warm_calls(ISP().fit(trainset), sample_of(trainset)[:200]).items():
        yield name, f"One ISP call, {label}", 1e6 * time, ratio(theirs["single"], time)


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
        rows = (row(kind, Path(folder, "model")) for kind in KINDS)
        print_table("ML-1M, in seconds", ["Class", "load", "Read and refit", "Ratio"], rows)


PARTS = {"ease": ease, "speed": speed, "bounds": bounds, "files": files}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
