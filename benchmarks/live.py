"""Updates against fitting again, and serving under load. Name parts to run only those."""

import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
import psutil

from surprise_isp import ISP, ISPPlus, KFold, load_ratings, make_ratings, metrics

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


def quality():
    """The tenth that is added is the latest, where there are times, and so brings new ids."""

    def row(name):
        data = datasets.load(name)
        trainset, testset = next(KFold(5, random_state=0).split(data))
        tested = {row[:2] for row in testset}
        rows = [row for row in data.raw_ratings if row[:2] not in tested]
        order = np.random.default_rng(0).permutation(len(rows))
        rows = [
            row[:3] for row in sorted(map(rows.__getitem__, order), key=lambda row: row[3] or 0)
        ]
        cut = len(rows) * 10 // 11
        algo = ISPPlus().fit(
            load_ratings(rows[:cut], rating_scale=trainset.rating_scale).build_full_trainset()
        )
        algo.recommend(rows[0][0])
        figures = []
        for each in (algo.update(rows[cut:]), ISPPlus().fit(trainset)):
            rmse = np.sqrt(np.mean([(p.est - p.r_ui) ** 2 for p in each.test(testset)]))
            figures.append([rmse, metrics.ndcg(each.recommend_all(), testset, trainset)])
        return name, *(f"{change:+.2%}" for change in np.divide(*figures) - 1)

    names = ("ml-100k", "ml-1m", "ml-latest-small", "movietweetings", "filmtrust")
    print_table(
        "ISPPlus after 10% more ratings, against a fresh fit",
        ["Data", "RMSE", "nDCG@10"],
        map(row, names),
    )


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


PARTS = {"speed": speed, "quality": quality, "load": load}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
