"""What `compare` adds to the time of the fits, estimates and lists themselves.

One of five folds keeps the run short. The intervals take a larger share than with five.
"""

from statistics import median

from surprise_isp import ISP, KNNBaseline, compare

from . import datasets
from .datasets import FirstFolds
from .harness import print_table, ratio, seconds

_N_REPEATS = 3


def by_hand(makers, data):
    """Making the fold is not timed here, though `compare`'s time includes it."""
    [(trainset, testset)] = FirstFolds().split(data)

    def run(make):
        algo = make().fit(trainset)
        algo.test(testset)
        for _ in algo.recommend_all(10):
            pass

    return sum(seconds(lambda make=make: run(make)) for make in makers)


def row(name, makers, data, **options):
    def compared():
        return compare([make() for make in makers], data, FirstFolds(), top_n=10, **options)

    # In turns, so that a busy spell slows both.
    pairs = [(by_hand(makers, data), seconds(compared)) for _ in range(_N_REPEATS)]
    alone, whole = map(median, zip(*pairs, strict=True))
    return [name, alone, whole, ratio(whole, alone)]


def item_knn():
    return KNNBaseline(sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False)


def main():
    data = datasets.load("ml-1m")
    cases = [
        ("ISP", [ISP], {}),
        ("ISP and KNNBaseline", [ISP, item_knn], {}),
        ("The same, with a breakdown", [ISP, item_knn], {"breakdown": True}),
    ]
    print_table(
        "compare(top_n=10) on a fold of ML-1M",
        ["Algorithms", "Fits, estimates and lists (s)", "compare (s)", "Ratio"],
        (row(name, makers, data, **options) for name, makers, options in cases),
    )


if __name__ == "__main__":
    main()
