"""ISPPlus where little is known: short histories, and unknown, light and heavy users and items.

Name parts to run only those: histories, segments.
"""

import sys
from collections import defaultdict

import numpy as np
import surprise

from surprise_isp import ISPPlus, KFold, TimeSplit

from . import datasets
from .harness import print_table

LENGTHS = (0, 1, 3, 5, 10)
_MOST_NEWCOMERS = 1000
# By the number of training ratings.
SEGMENTS = {"unknown": (0, 0), "1-5": (1, 5), "6-50": (6, 50), "over 50": (51, np.inf)}
# A smaller segment says more about chance than about the model.
_FEWEST_IN_SEGMENT = 100


def _rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def _history_errors(data, part):
    """A fifth of the users stay out of the trainset, and give their first k ratings."""
    rows = sorted(data.raw_ratings, key=lambda row: row[3] or 0)
    users = list(dict.fromkeys(row[0] for row in rows))
    outside = set(users[part::5])
    algo = ISPPlus().fit(data.construct_trainset([row for row in rows if row[0] not in outside]))
    trainset, rated_by = algo.trainset, defaultdict(dict)
    mean, items = trainset.global_mean, map(trainset.to_raw_iid, trainset.all_items())
    bias_of = dict(zip(items, algo.bi, strict=True))
    for user, item, rating, _ in rows:
        if user in outside and item in bias_of:
            rated_by[user][item] = rating
    long_enough = [rated for rated in rated_by.values() if len(rated) > max(LENGTHS)]
    for rated in long_enough[:_MOST_NEWCOMERS]:
        asked = list(rated)[max(LENGTHS) :]
        truth = np.array([rated[item] for item in asked])
        for k in LENGTHS:
            history = dict(list(rated.items())[:k])
            if history:
                options = {"candidates": asked, "rank_by": "estimate", "min_ratings": 0}
                found = algo.recommend(n=len(asked), history=history, **options)
                ours = list(map({entry.item: entry.estimate for entry in found}.get, asked))
            else:
                ours = [algo.predict(None, item).est for item in asked]
            lead = sum(rating - mean - bias_of[item] for item, rating in history.items()) / (k + 5)
            biases = np.clip(
                [mean + lead + bias_of[item] for item in asked], *trainset.rating_scale
            )
            yield k, ours - truth, biases - truth


def histories(
    names=("ml-100k", "ml-1m", "ml-latest-small", "filmtrust", "movietweetings", "jester"),
):
    def row(name):
        data, errors = datasets.load(name), defaultdict(list)
        for part in range(5 if len(data.raw_ratings) < 200_000 else 1):
            for k, *both in _history_errors(data, part):
                errors[k].append(np.array(both))
        pairs = (map(_rmse, np.hstack(errors[k])) for k in LENGTHS)
        return [name, *(f"{ours:.3f} / {biases:.3f}" for ours, biases in pairs)]

    header = ["Data", *(f"k = {k}" for k in LENGTHS)]
    print_table("RMSE of ISPPlus / of shrunk biases", header, map(row, names))


def _segment_ratios(folds):
    makers = (
        ISPPlus,
        lambda: surprise.BaselineOnly(verbose=False),
        lambda: surprise.SVD(random_state=0),
    )
    errors, counts = [], []
    for trainset, testset in folds:
        ratings = trainset.ratings
        errors.append(
            [[p.est - p.r_ui for p in make().fit(trainset).test(testset)] for make in makers]
        )
        sides = zip((ratings.by_user, ratings.by_item), ratings.inner_pairs(testset), strict=True)
        counts.append([np.append(rows.sizes, 0)[inner] for rows, inner in sides])
    errors = np.hstack(errors)
    for of_side in np.hstack(counts):
        for fewest, most in SEGMENTS.values():
            within = errors[:, (of_side >= fewest) & (of_side <= most)]
            if within.shape[1] < _FEWEST_IN_SEGMENT:
                yield None
            else:
                ours, *theirs = map(_rmse, within)
                yield f"{ours / min(theirs):.3f}"


def segments(names=("ml-100k", "ml-latest-small", "movietweetings", "filmtrust")):
    def rows():
        for name in names:
            data = datasets.load(name)
            yield [name, "random", *_segment_ratios(KFold(5, random_state=0).split(data))]
            if data.raw_ratings[0][3] is not None:
                yield [name, "by date", *_segment_ratios(TimeSplit().split(data))]
                yield [name, "per user", *_segment_ratios(TimeSplit(per_user=True).split(data))]

    header = [
        "Data",
        "Split",
        *(f"{side} {each}" for side in ("Users", "Items") for each in SEGMENTS),
    ]
    print_table("RMSE of ISPPlus over the better of BaselineOnly's and SVD's", header, rows())


PARTS = {"histories": histories, "segments": segments}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
