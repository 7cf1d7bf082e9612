"""nDCG@10 of our lists and of their peers, on random folds and on splits by time.

Each peer gets the settings that do best on the first test set, which flatters it. Their figures
are kept in benchmarks/results/lists; delete the folder to run them again.
"""

import json
import sys
import warnings
from functools import cache, partial
from statistics import mean

import numpy as np

import surprise_isp
from surprise_isp import KFold, TimeSplit, metrics

from . import datasets
from .harness import RESULTS, print_table

SAMPLE = 7000
TIMED = ("ml-100k", "ml-latest-small", "movietweetings")
SPLITS = {
    "random": KFold(5, random_state=0),
    "each user's last fifth": TimeSplit(per_user=True),
    "by date": TimeSplit(),
}
CASES = [(name, "random") for name in datasets.PATHS]
CASES += [(name, split) for split in list(SPLITS)[1:] for name in TIMED]
# EASE inverts a matrix of all items.
_MOST_EASE_ITEMS = 20_000


class Fold:
    """Lists are judged for a seeded sample of the test users who are in the trainset."""

    def __init__(self, trainset, testset):
        self.trainset, self.ratings = trainset, trainset.ratings
        known = np.unique(self.ratings.users.inner([row[0] for row in testset]))
        self.inner = np.sort(np.random.default_rng(0).permutation(known[known >= 0])[:SAMPLE])
        self.users = self.ratings.users.take(self.inner)
        sampled = set(self.users)
        self.testset = [row for row in testset if row[0] in sampled]

    def ndcg(self, lists):
        return metrics.ndcg(lists, self.testset, self.trainset)

    def ndcg_of_inner(self, lists):
        raw = (self.ratings.items.take(np.array(items, int)) for items in lists)
        return self.ndcg(dict(zip(self.users, raw, strict=True)))

    def matrix(self, only_likes=False):
        from scipy import sparse

        rows = self.ratings.by_user
        rows = rows.only(rows.data > rows.per_entry(rows.means)) if only_likes else rows
        arrays = np.ones(rows.n_entries, np.float32), rows.indices.copy(), rows.indptr
        return sparse.csr_matrix(arrays, (rows.n_rows, rows.n_columns)).sorted_indices()


def ours(make, fold):
    return fold.ndcg(make().fit(fold.trainset).recommend_all(10, fold.users))


def irspack_lists(kind, fold, only_likes, **options):
    import irspack

    model, rated = getattr(irspack, kind)(fold.matrix(only_likes), **options).learn(), fold.matrix()
    lists = []
    for users in np.array_split(fold.inner, len(fold.inner) // 200 + 1):
        scores = np.asarray(model.get_score(users))
        scores[rated[users].nonzero()] = -np.inf
        best = np.argpartition(-scores, 10)[:, :10]
        values = np.take_along_axis(scores, best, 1)
        lists += [
            row[np.argsort(-v)][: np.isfinite(v).sum()] for row, v in zip(best, values, strict=True)
        ]
    return fold.ndcg_of_inner(lists)


def trending(fold, days):
    return ours(partial(surprise_isp.Trending, days), fold)


def at_its_best(score, ladders, folds):
    """Tries each option's values in turn, with the others at their best so far, twice over."""
    on_first = cache(lambda **options: score(folds[0], **options))
    best = {name: values[0] for name, values in ladders.items()}
    for name in [*ladders, *ladders]:
        best[name] = max(ladders[name], key=lambda value: on_first(**best | {name: value}))
    return mean([on_first(**best), *(score(fold, **best) for fold in folds[1:])])


def ease(inputs, folds):
    """`inputs` says whether to try it on all ratings, on the likes alone, or on both."""
    if len(folds[0].ratings.items) > _MOST_EASE_ITEMS:
        return None
    ladders = {"reg": (300, 30, 100, 200, 500, 1000, 2000, 5000), "only_likes": inputs}
    return at_its_best(partial(irspack_lists, "DenseSLIMRecommender"), ladders, folds)


def ials(folds):
    ladders = {
        "reg": (0.03, 0.003, 0.01, 0.1, 0.3),
        "alpha0": (0.3, 0.03, 0.1, 1.0),
        "n_components": (32, 8, 16, 64),
        "only_likes": (False, True),
    }
    return at_its_best(partial(irspack_lists, "IALSRecommender", train_epochs=10), ladders, folds)


def best_trending(folds):
    times = folds[0].ratings.times
    if times is None or not times.shared_present:
        return None
    return at_its_best(trending, {"days": [2.0**power for power in range(-2, 11)]}, folds)


def over_folds(score, argument):
    return lambda folds: mean(score(argument, fold) for fold in folds)


PEERS = {
    "Most popular": over_folds(ours, surprise_isp.MostPopular),
    "Best trending": best_trending,
    "EASE": partial(ease, (False,)),
    "EASE, or on likes": partial(ease, (False, True)),
    "iALS": ials,
}
OURS = {name: over_folds(ours, getattr(surprise_isp, name)) for name in ("ISP", "ISPPlus")}


def figure(column, name, split, folds):
    path = RESULTS / "lists" / f"{column}-{name}-{split}"
    if column in OURS:
        return OURS[column](folds)
    if not path.exists():
        found = json.dumps(PEERS[column](folds))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(found)
    return json.loads(path.read_text())


def rows(columns):
    for name, split in CASES:
        folds = [Fold(*fold) for fold in SPLITS[split].split(datasets.load(name))]
        found = (figure(column, name, split, folds) for column in columns)
        yield [name, split, *(value and f"{value:.4f}" for value in found)]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="irspack")
    columns = sys.argv[1:] or [*PEERS, *OURS]
    print_table("nDCG@10", ["Data", "Split", *columns], rows(columns))
