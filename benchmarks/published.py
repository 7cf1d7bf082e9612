"""Lists on the published splits without ratings: their quality, and their time beside a peer's."""

import warnings

import joblib
import numpy as np

from surprise_isp import ISP, metrics

from . import datasets
from .harness import print_table, ratio, seconds
from .list_quality import Fold
from .serving import irspack_ease


def implicit_als(matrix, n):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            256, 0.05, 10, random_state=0, num_threads=joblib.cpu_count()
        )
        model.fit(matrix, show_progress=False)
        return model.recommend(np.arange(matrix.shape[0]), matrix, n)[0].tolist()


def ease(matrix, n):
    return [[item for item, _ in found] for found in irspack_ease(matrix, n)]


# The length of the lists, and the peer.
CASES = {
    "ml-1m-ordered": (10, "irspack's EASE", ease),
    "toys": (10, "implicit's ALS", implicit_als),
    "gowalla": (20, "implicit's ALS", implicit_als),
}


def row(name):
    (n, peer, run_peer), (trainset, testset) = CASES[name], datasets.WITHOUT_RATINGS[name]()
    ratings, matrix, ours, theirs = trainset.ratings, Fold(trainset, testset).matrix(), {}, []
    our_time = seconds(lambda: ours.update(ISP().fit(trainset).recommend_all(n)))
    their_time = seconds(lambda: theirs.extend(run_peer(matrix, n)))
    named = dict(
        zip(ratings.users.raw, (ratings.items.take(np.array(x)) for x in theirs), strict=True)
    )
    gains = (f"{metrics.ndcg(lists, testset, trainset, n=n):.4f}" for lists in (ours, named))
    return name, n, peer, *gains, our_time, their_time, ratio(their_time, our_time)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="irspack")
    header = ["Data", "n", "Peer", "Our nDCG", "Its nDCG", "Our seconds", "Its seconds", "Ratio"]
    print_table("Fit + lists for all users", header, map(row, CASES))
