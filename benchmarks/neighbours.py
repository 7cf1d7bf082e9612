"""The 40 nearest of every item by `overlap_cosine`, against similaripy and implicit.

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
    return KNNBasic(sim_options=options, verbose=False).fit(trainset)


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


def row(name):
    trainset = datasets.load(name).build_full_trainset()
    rows = trainset.ratings.by_user
    by_user = csr_matrix(
        (np.ones(rows.n_entries, np.float32), rows.indices, rows.indptr), copy=True
    )
    by_user.sort_indices()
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
