"""The 40 nearest of every item by `overlap_cosine`, against similaripy and implicit; and
everyone's top 10 from those neighbours, against implicit.

Each library starts from its own form of the ratings, and on every core makes a sparse matrix.
"""

import warnings
from functools import partial

import numpy as np
import similaripy
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix

from surprise_isp import KNNBasic

from . import datasets
from .harness import median_seconds, print_table, ratio

N_NEAREST = 40
# The peers count an item among its own neighbours.
WITH_ITSELF = N_NEAREST + 1


def fitted(trainset):
    options = {"name": "overlap_cosine", "user_based": False}
    return KNNBasic(N_NEAREST, sim_options=options, verbose=False).fit(trainset)


def as_matrix(trainset):
    return fitted(trainset).similar_items_matrix(N_NEAREST, measure="own")


def as_lists(trainset):
    for _ in fitted(trainset).similar_items_all(N_NEAREST, measure="own"):
        pass


def by_similaripy(by_item, block_size):
    return similaripy.cosine(by_item, k=WITH_ITSELF, verbose=False, block_size=block_size)


def by_implicit(by_user):
    model = CosineRecommender(K=WITH_ITSELF)
    model.fit(by_user, show_progress=False)
    return model.similarity


def as_ones(trainset):
    rows = trainset.ratings.by_user
    by_user = csr_matrix(
        (np.ones(rows.n_entries, np.float32), rows.indices, rows.indptr), copy=True
    )
    by_user.sort_indices()
    return by_user


def our_top_10(trainset):
    return list(fitted(trainset).recommend_all(10, rank_by="neighbors"))


def implicits_top_10(by_user):
    """Its batch call, which is its quickest. It takes one thread; its fit takes them all."""
    model = CosineRecommender(K=WITH_ITSELF)
    model.fit(by_user, show_progress=False)
    return model.recommend(np.arange(by_user.shape[0]), by_user, N=10)


def top_10_row(name):
    trainset = datasets.load(name).build_full_trainset()
    by_user = as_ones(trainset).astype(np.float64)
    # Ties among the neighbours go to other items, so a few scores differ.
    best = [found[0].score if found else 0 for _, found in our_top_10(trainset)]
    agree = np.isclose(best, implicits_top_10(by_user)[1][:, 0], rtol=1e-4).mean()
    ours = median_seconds(partial(our_top_10, trainset))
    theirs = median_seconds(partial(implicits_top_10, by_user))
    return name, ours, theirs, ratio(theirs, ours), f"{agree:.1%}"


def row(name):
    trainset = datasets.load(name).build_full_trainset()
    by_user = as_ones(trainset)
    by_item = by_user.T.tocsr()
    # Ties may go to other items, but each row's similarities must add up alike.
    for theirs in (by_similaripy(by_item, 0), by_implicit(by_user)):
        sums = np.ravel(theirs.sum(axis=1)) - 1
        np.testing.assert_allclose(as_matrix(trainset).sum(axis=1), sums, atol=1e-3)

    ours, listed = (median_seconds(partial(way, trainset)) for way in (as_matrix, as_lists))
    peers = (
        min(median_seconds(partial(by_similaripy, by_item, size)) for size in (0, None)),
        median_seconds(partial(by_implicit, by_user)),
    )
    return name, ours, *peers, ratio(min(peers), ours), listed


if __name__ == "__main__":
    # implicit warns about a conversion that it causes itself.
    warnings.filterwarnings("ignore", "Method expects CSR")
    header = ["Data", "Ours", "similaripy", "implicit", "Ratio to the faster", "Ours, as lists"]
    print_table("Seconds", header, map(row, ("ml-1m", "epinions")))
    header = ["Data", "Ours", "implicit", "Ratio", "Same best score"]
    print_table("Fit and all lists, in seconds", header, map(top_10_row, ("ml-1m", "epinions")))
