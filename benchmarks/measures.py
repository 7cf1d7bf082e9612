"""The time and memory of measures written in NumPy and of RPA.

Each is set beside its yardstick: item-based, fit and test of the first of five seeded folds.
"""

from functools import cache, partial
from statistics import median

import numpy as np
import surprise

from surprise_isp import RPA, KFold, KNNWithMeans

from . import datasets
from .harness import added_mb, in_fresh_process, print_table, ratio, seconds

REPEATS = 5


def pearson(count, sum_x, sum_y, sum_xy, sum_xx, sum_yy):
    spreads = (count * sum_xx - sum_x**2) * (count * sum_yy - sum_y**2)
    return np.where(spreads > 0, (count * sum_xy - sum_x * sum_y) / np.sqrt(spreads), 0)


def jmsd(count, sum_dd, a, b, scale):
    jaccard = count / (a.count + b.count - count)
    return jaccard * (1 - sum_dd / (count * (scale[1] - scale[0]) ** 2))


@cache
def fold(name):
    return next(KFold(5, random_state=0).split(datasets.load(name)))


def knn(measure, kind=KNNWithMeans):
    return kind(sim_options={"name": measure, "user_based": False}, verbose=False)


def rpa():
    return RPA(sim_options={"user_based": False})


def fit_and_test(make, name):
    trainset, testset = fold(name)
    return make().fit(trainset).test(testset)


def times(name, *makers):
    """Medians. The makers take turns, so that a busy moment slows them alike."""
    fold(name)
    rounds = [
        [seconds(partial(fit_and_test, make, name)) for make in makers] for _ in range(REPEATS)
    ]
    return [median(each) for each in zip(*rounds, strict=True)]


def memory(make, name):
    fold(name)
    return added_mb(partial(fit_and_test, make, name))


def largest_difference(function, name):
    """Over the rows of 500 items. The diagonal is left out, since `pearson` fixes it at 1."""
    trainset, _ = fold(name)
    ours, built_in = (
        knn(measure).fit(trainset).fitted_state.model.measure
        for measure in (function, function.__name__)
    )
    items = np.linspace(0, trainset.n_items - 1, 500, dtype=int)
    return max(np.delete(np.abs(ours.row(i) - built_in.row(i)), i).max() for i in items)


def function_rows():
    for name in ("ml-1m", "epinions"):
        for function in (pearson, jmsd):
            make = partial(knn, function)
            own, built_in = times(name, make, partial(knn, function.__name__))
            yield [
                f"{function.__name__}, {name}",
                *(own, built_in, ratio(own, built_in)),
                in_fresh_process(memory, make, name),
                f"{largest_difference(function, name):.0e}",
            ]


def rpa_rows():
    [own] = times("ml-1m", rpa)
    [(trainset, testset)] = datasets.surprise_folds("ml-1m", 1)
    _ = trainset.ur, trainset.ir
    theirs = seconds(lambda: knn("msd", surprise.KNNWithMeans).fit(trainset).test(testset))
    yield ["ml-1m", own, theirs, ratio(theirs, own), in_fresh_process(memory, rpa, "ml-1m")]


if __name__ == "__main__":
    header = ["Measure", "NumPy (s)", "Built-in (s)", "Ratio", "Added MB", "Largest difference"]
    print_table("Measures written in NumPy", header, function_rows())
    header = ["Data", "RPA (s)", "Surprise's KNNWithMeans (s)", "Speed-up", "Added MB"]
    print_table("RPA", header, rpa_rows())
