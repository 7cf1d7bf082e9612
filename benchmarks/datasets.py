"""The public rating sets, and their folds. docs/benchmarks.md says where to put the files."""

import os
import warnings
from functools import cache
from itertools import islice
from pathlib import Path

import surprise
from surprise.builtin_datasets import BUILTIN_DATASETS

from surprise_isp import KFold, TimeSplit, load_ratings

_FOLDER = Path(os.environ.get("RATINGS_FOLDER", "."))
PATHS = {
    "ml-100k": Path(BUILTIN_DATASETS["ml-100k"].path),
    "ml-1m": Path(BUILTIN_DATASETS["ml-1m"].path),
    "filmtrust": _FOLDER / "filmtrust/ratings.txt",
    "ml-latest-small": _FOLDER / "ml-latest-small/ratings.csv",
    "movietweetings": _FOLDER / "movietweetings/ratings.dat",
    "epinions": _FOLDER / "epinions/ratings.tsv.gz",
    "jester": _FOLDER / "jester/ratings.tsv.gz",
}


def load(name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Dropped .* repeated")
        return load_ratings(PATHS[name])


def gowalla():
    """The published trainset and test set, without ratings."""
    train, test = (
        load_ratings(_FOLDER / f"gowalla/{part}.csv.gz", rating=False) for part in ("train", "test")
    )
    return train.build_full_trainset(), [row[:3] for row in test.raw_ratings]


def _leave_last_out(path):
    data = load_ratings(_FOLDER / path, rating=False, timestamp="position")
    return next(TimeSplit(1, per_user=True).split(data))


def toys():
    """Each user's last purchase is the test set."""
    return _leave_last_out("toys/events.csv.gz")


def ml_1m_ordered():
    """Each user's last film is the test set, and the ratings are ignored."""
    return _leave_last_out("ml-1m-ordered/ratings.csv.gz")


WITHOUT_RATINGS = {"gowalla": gowalla, "toys": toys, "ml-1m-ordered": ml_1m_ordered}


class FirstFolds:
    """The first of five seeded folds, as a splitter."""

    def __init__(self, n_splits=1):
        self.n_splits = n_splits

    def split(self, data):
        return islice(KFold(5, random_state=0).split(data), self.n_splits)


@cache
def surprise_folds(name, count):
    """The first of five seeded folds, as Surprise's own splitter builds them."""
    return list(islice(surprise.model_selection.KFold(5, random_state=0).split(load(name)), count))
