"""The public rating sets, and their folds. docs/benchmarks.md says where to put the files."""

import os
import warnings
from functools import cache
from itertools import islice
from pathlib import Path

import surprise
from surprise.builtin_datasets import BUILTIN_DATASETS

from surprise_isp import KFold, load_ratings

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
