"""Every measure's top-10 lists by `rank_by="neighbors"`, beside the other ways to make lists."""

import numpy as np

from surprise_isp import ISP, KNNBasic, MostPopular, compare, sweep
from surprise_isp.similarity.registry import MEASURES

from . import datasets
from .datasets import FirstFolds
from .harness import print_table

SETS, KS, TOP_N = ("ml-100k", "filmtrust", "ml-1m"), (10, 40, 160), 10


def noise(a, b):
    """A hash of the two ids: what a measure that knows nothing scores."""
    return np.sin(12.9898 * a.inner_id + 78.233 * b.inner_id) * 43758.5453 % 1


def by_measure(data, measure, user_based):
    options = {"name": measure, "user_based": user_based}
    # The estimates do not count here, and this rule makes them soonest.
    algo = KNNBasic(sim_options=options, neighborhood="global", verbose=False)
    best = sweep(algo, data, KS, FirstFolds(), top_n=TOP_N, rank_by="neighbors").best("ndcg")
    return f"{best['ndcg']:.3f} ({best['k']})"


def without_a_measure(data):
    by_model = compare([MostPopular(), ISP()], data, FirstFolds(), top_n=TOP_N)
    by_estimate = compare(ISP(), data, FirstFolds(), top_n=TOP_N, rank_by="estimate")
    popular, isp = by_model
    return [
        f"{each['ndcg']:.4f}" for each in (popular, *by_estimate, by_model.without_estimates, isp)
    ]


if __name__ == "__main__":
    sets = [datasets.load(name) for name in SETS]
    header = [
        "Data",
        "Most popular",
        "ISP's estimates",
        "The list model alone",
        "The list model with ISP",
    ]
    rows = ([name, *without_a_measure(data)] for name, data in zip(SETS, sets, strict=True))
    print_table("nDCG@10", header, rows)
    header = ["Measure", *(f"{name}, {side}" for name in SETS for side in ("items", "users"))]
    rows = (
        [name, *(by_measure(data, measure, side) for data in sets for side in (False, True))]
        for name, measure in ({name: name for name in MEASURES} | {"noise": noise}).items()
    )
    print_table("nDCG@10 by neighbors, with the best k in brackets", header, rows)
