"""The present code beside the release that RELEASE_PYTHON has, each in a new process.

Name parts to run only those: kernels, plus, lists, accuracy.
"""

import sys
from functools import cache
from statistics import mean

from surprise.model_selection import ShuffleSplit

from surprise_isp import KFold

from . import datasets, lenskit_peer, release_peer, scale
from .harness import in_fresh_process, print_table, ratio


def _arrays(size):
    if size in datasets.PATHS:
        return lenskit_peer.as_arrays(*next(KFold(5, random_state=0).split(datasets.load(size))))
    return lenskit_peer.as_arrays(*scale.split(scale.parquet(size)))


@cache
def arrays(size):
    return in_fresh_process(_arrays, size) if size else {}


def both(task, size, repeats=1, **options):
    """The release's figures and ours: of each, the run with the median time."""
    runs = [
        [
            release_peer.run(task, arrays(size), python, **options)
            for python in (None, sys.executable)
        ]
        for _ in range(repeats)
    ]
    return [
        sorted(each, key=lambda run: run["seconds"])[repeats // 2]
        for each in zip(*runs, strict=True)
    ]


def kernels():
    """Jobs whose results have not changed, which the last column checks."""

    def knn(kind, **sim_options):
        return {"algorithm": kind, "options": {"sim_options": sim_options, "verbose": False}}

    jobs = [
        ("ISP", "25M", 3, {"algorithm": "ISP"}),
        ("ISPZ", "10M", 3, {"algorithm": "ISPZ"}),
        ("ISPZ", "25M", 1, {"algorithm": "ISPZ"}),
        ("KNNBasic, users", "10M", 3, knn("KNNBasic")),
        ("KNNBaseline, users", "jester", 3, knn("KNNBaseline")),
        (
            "KNNBaseline, users, pearson_baseline",
            "jester",
            3,
            knn("KNNBaseline", name="pearson_baseline"),
        ),
        ("KNNBaseline, items", "25M", 3, knn("KNNBaseline", user_based=False)),
        (
            "KNNBaseline, items, pearson_baseline",
            "25M",
            3,
            knn("KNNBaseline", name="pearson_baseline", user_based=False),
        ),
        ("KNNWithMeans, users, klcf", "ml-1m", 3, knn("KNNWithMeans", name="klcf")),
        (
            "KNNWithMeans, items, klcf",
            "ml-1m",
            3,
            knn("KNNWithMeans", name="klcf", user_based=False),
        ),
    ]

    def row(label, size, old, new):
        times = old["seconds"], new["seconds"], ratio(old["seconds"], new["seconds"])
        same = "yes" if old["digest"] == new["digest"] else "NO"
        return label, size, *times, old["peak_mb"], new["peak_mb"], same

    def rows():
        for label, size, repeats, options in jobs:
            yield row(label, size, *both("predict", size, repeats, **options))
        path = str(scale.parquet("100M"))
        yield row("Load and split", "100M", *both("split", None, 3, path=path))

    header = ["Job", "Data", "0.1, seconds", "Now", "Ratio", "0.1, peak MB", "Now", "Same bits"]
    print_table("Fit + predict", header, rows())


def plus():
    found = {}

    def rows():
        for size in ("ml-1m", "2.5M", "10M", "25M"):
            options = {"algorithm": "ISPPlus", "single_calls": size in ("ml-1m", "10M")}
            old, new = found[size] = both("predict", size, 3 if size == "ml-1m" else 1, **options)
            times = old["seconds"], new["seconds"], ratio(old["seconds"], new["seconds"])
            yield (
                size,
                *times,
                old["peak_mb"],
                new["peak_mb"],
                *(f"{x['rmse']:.4f}" for x in (old, new)),
            )

    header = ["Ratings", "0.1, seconds", "Now", "Ratio", "0.1, peak MB", "Now", "0.1, RMSE", "Now"]
    print_table("ISPPlus, fit + predict", header, rows())
    calls = (
        [
            f"{call}, {size}",
            *(1e6 * x[call] for x in found[size]),
            ratio(*(x[call] for x in found[size])),
        ]
        for call, size in (("predict", "ml-1m"), ("recommend", "10M"))
    )
    print_table("ISPPlus, one call in microseconds", ["Call", "0.1", "Now", "Ratio"], calls)


def lists():
    def row(size):
        old, new = both("all_lists", size, algorithm="ISP")
        times = old["seconds"], new["seconds"], ratio(old["seconds"], new["seconds"])
        return size, *times, old["peak_mb"], new["peak_mb"]

    header = ["Ratings", "0.1, seconds", "Now", "Ratio", "0.1, peak MB", "Now"]
    print_table("ISP, fit + lists for all users", header, map(row, ("2.5M", "25M")))


def accuracy():
    """At the 90/10 split that published figures use."""
    splits = ShuffleSplit(3, test_size=0.1, random_state=0).split(datasets.load("ml-1m"))
    folds = [lenskit_peer.as_arrays(*fold) for fold in splits]
    errors = (
        mean(
            release_peer.run("predict", fold, python, algorithm="ISPPlus")["rmse"] for fold in folds
        )
        for python in (None, sys.executable)
    )
    print_table(
        "RMSE on ML-1M at 90/10",
        ["Class", "0.1", "Now"],
        [["ISPPlus", *map("{:.4f}".format, errors)]],
    )


PARTS = {"kernels": kernels, "plus": plus, "lists": lists, "accuracy": accuracy}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
