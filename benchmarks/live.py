"""Updates against fitting again, and serving under load. Name parts to run only those."""

import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import compress, pairwise, starmap
from statistics import median

import numpy as np
import psutil

from surprise_isp import ISP, ISPPlus, load_ratings, make_ratings, metrics
from surprise_isp.algorithms.updating import changes_until_stale

from . import datasets, scale
from .harness import in_fresh_process, print_table, ratio, seconds


def _refit_and_update(make):
    path, fitted = scale.parquet("25M"), []

    def refit():
        fitted.append(make().fit(load_ratings(path).build_full_trainset()))
        fitted[0].recommend(7)

    def update(seed):
        """A few of the users and items are new, and a few ratings replace older ones."""
        rng = np.random.default_rng(seed)
        batch = [
            (*pair, 4)
            for pair in dict.fromkeys(
                map(tuple, rng.integers(0, [162_000, 61_000], (1000, 2)).tolist())
            )
        ]
        return seconds(lambda: fitted[0].update(batch).recommend(batch[0][0]))

    return seconds(refit), median(map(update, range(3)))


def speed():
    def row(make):
        refit, update = in_fresh_process(_refit_and_update, make)
        return make.__name__, refit, update, ratio(refit, update)

    header = ["Class", "Load, fit and list", "Update and list", "Ratio"]
    print_table("1,000 new ratings at 25M, in seconds", header, map(row, (ISP, ISPPlus)))


def _errors_and_gains(algo, testset):
    """Over the test ratings of users and items that the model has."""
    ratings = algo.trainset.ratings
    known = [
        r for r in testset if r[0] in ratings.users.inner_of and r[1] in ratings.items.inner_of
    ]
    rmse = np.sqrt(np.mean([(p.est - p.r_ui) ** 2 for p in algo.test(known)]))
    lists = algo.recommend_all(users=list(dict.fromkeys(row[0] for row in known)))
    return rmse, metrics.ndcg(lists, known, algo.trainset)


def _grown(name):
    """ISPPlus against a fresh fit, as it grows in order of time from 1% to 100%.

    It is tested where it is stalest: after four updates that stop just short of learning again.

    A random fifth of the ratings is held out, and a model is tested on those up to its own date.
    """
    data, rng = datasets.load(name), np.random.default_rng(0)
    rows = [data.raw_ratings[place] for place in rng.permutation(len(data.raw_ratings))]
    rows.sort(key=lambda row: row[3] or 0)
    is_held_out = rng.random(len(rows)) < 0.2
    places = np.flatnonzero(~is_held_out)
    roles = "user", "item", "rating", "timestamp"
    training = [dict(zip(roles, rows[place], strict=True)) for place in places]

    def fitted(size):
        return ISPPlus().fit(load_ratings(training[:size]).build_full_trainset())

    size = len(training) // 100
    algo = fitted(size)
    algo.recommend(algo.trainset.to_raw_uid(0))
    for stop in np.geomspace(1.2 * size, len(training), 12).astype(int):
        start = stop - int(changes_until_stale(stop))
        for first, last in pairwise([size, *np.linspace(start, stop, 5).astype(int)]):
            algo.update(training[first:last])
        size, testset = stop, [row[:3] for row in compress(rows[: places[stop - 1]], is_held_out)]
        figures = [_errors_and_gains(each, testset) for each in (algo, fitted(size))]
        yield size / len(training), *(np.divide(*figures) - 1)


def growth(names=("ml-100k", "ml-latest-small", "movietweetings")):
    def rows():
        for name in names:
            shares, *changes = np.array(list(_grown(name))).T
            for label, part in (("1% to 10%", shares <= 0.1), ("10% to 100%", shares > 0.1)):
                rmse, ndcg = (each[part] for each in changes)
                figures = rmse.mean(), rmse.max(), ndcg.mean(), ndcg.min()
                yield name, label, *(f"{figure:+.2%}" for figure in figures)

    header = ["Data", "Size", "RMSE, mean", "worst", "nDCG@10, mean", "worst"]
    print_table("ISPPlus grown by updates, against a fresh fit", header, rows())


def one_user():
    """What is left of the others' lists after one user rates 110 obscure films, or many more."""
    data = datasets.load("ml-latest-small")
    trainset = data.build_full_trainset()
    obscure = [
        trainset.to_raw_iid(i) for i in np.argsort(trainset.ratings.by_item.sizes, kind="stable")
    ]
    latest = max(row[3] for row in data.raw_ratings)
    dates = {"the latest day": latest, "2027": 1.8e9, "2098": 4.05e9, "none": None}

    def row(size, date):
        algo = ISP().fit(trainset)
        before = {user: {entry.item for entry in found} for user, found in algo.recommend_all()}
        batch = [
            {"user": "new", "item": item, "rating": 5, "timestamp": dates[date]}
            for item in obscure[:size]
        ]
        lists = algo.update(batch).recommend_all(users=before)
        kept = np.mean([entry.item in before[user] for user, found in lists for entry in found])
        return size, date, f"{kept:.1%}"

    cases = [*((110, date) for date in dates), (9000, "2027"), (9000, "the latest day")]
    print_table("One user's update", ["Ratings", "Dated", "Entries kept"], starmap(row, cases))


def _serve(algo):
    return tuple(algo.recommend("3")), algo.predict("3", "5").est


def _through_updates(data):
    """Each answer must be that of some model of the sequence."""
    changes = [
        [(str(n % 500), str(n * 7 % 800), 1 + n % 5), ("3", str(n % 40), 1 + n % 3)]
        for n in range(4, 1004)
    ]
    algo, twin = (ISP().fit(data.build_full_trainset()) for _ in range(2))
    answers = [_serve(twin), *(_serve(twin.update(change)) for change in changes)]
    allowed, resident = [set(each) for each in zip(*answers, strict=True)], []
    _serve(algo)

    def update():
        for change in changes:
            algo.update(change)
            resident.append(psutil.Process().memory_info().rss / 1e6)

    def serve():
        outcomes = []
        while not updates.done():
            outcomes.append(all(map(set.__contains__, allowed, _serve(algo))))
            time.sleep(0.005)
        return outcomes

    with ThreadPoolExecutor(9) as pool:
        updates = pool.submit(update)
        outcomes = [
            each for server in [pool.submit(serve) for _ in range(8)] for each in server.result()
        ]
        updates.result()
    yield "Calls from eight threads through 1,000 updates", len(outcomes), outcomes.count(False)
    yield "MB resident after 200 updates, and after 1,000", resident[199], resident[-1]


def _through_forks(data):
    models, done = [ISP().fit(data.build_full_trainset())], threading.Event()
    expected = _serve(ISP().fit(data.build_full_trainset()))

    def serve():
        while not done.is_set():
            for _ in range(20):
                list(models[0].recommend_all())
            models[0] = ISP().fit(data.build_full_trainset())

    def fork():
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(_serve(models[0]) != expected)
        return os.waitpid(child, 0)[1]

    with ThreadPoolExecutor(1) as pool:
        pool.submit(serve)
        statuses = [fork() for _ in range(500)]
        done.set()
    yield "Forks during first and warm calls", len(statuses), int(np.count_nonzero(statuses))


def load():
    data = make_ratings(500, 800, 20_000)
    warnings.simplefilter("ignore")
    rows = (row for part in (_through_updates, _through_forks) for row in part(data))
    print_table("Under load", ["Test", "Count", "Wrong or hung"], rows)


PARTS = {"speed": speed, "growth": growth, "one_user": one_user, "load": load}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
