"""Links through the leading singular vectors of who rated what (GF-CF, Shen et al. 2021)."""

from functools import partial
from typing import Any

import numpy as np

from ...persistence.stored_ratings import checked_array
from ...runtime._cache import CacheBudget
from ...runtime.arrays import Arrays, Singles
from ...runtime.lapack import one_blas_thread
from ...runtime.memory import require_memory
from ...runtime.threads import run_together
from ..interactions import Interactions
from ._links import FactorLinks
from .source import Signal, Source, checked_items, whole_and_recent

# The rank grows by a block of vectors for every so many items.
_BLOCK, _ITEMS_PER_BLOCK, _MOST_BLOCKS = 32, 2000, 16
_ITERATIONS, _STEPS_PER_ITERATION = 2, 3
_MOST_ITEMS, _ENOUGH_RATINGS = 50_000, 5
# Past this many ratings, it learns from a sample of the users.
_MOST_RATINGS = 1_500_000
# It is tried only where the items that have no dense links hold this share of the ratings.
_LEAST_TAIL_SHARE = 0.3


class LowRank(Source):
    """The link from i to j is V_i . V_j sqrt(c_j / c_i), for the items' counts c.

    V holds right singular vectors of X / sqrt(n c), where X says who rated what and n is a user's
    count. They are found by randomised subspace iteration.
    """

    def suits(self, data: Interactions) -> bool:
        counts = data.by_item.sizes[data.by_popularity[len(data.head) : _MOST_ITEMS]]
        in_tail = counts[counts >= _ENOUGH_RATINGS].sum()
        return bool(in_tail > _LEAST_TAIL_SHARE * data.by_item.n_entries)

    def learn(self, data: Interactions, n_threads: int | None) -> Arrays:
        from scipy.sparse import csr_array

        sample = data.histories.sample(_MOST_RATINGS).ratings
        every = sample.transposed()
        n = min(_MOST_ITEMS, max(1, int((every.sizes >= _ENOUGH_RATINGS).sum())))
        items = np.argsort(-every.sizes, kind="stable")[:n].astype(np.int32)
        rows, rank = every.take(items), _BLOCK * min(_MOST_BLOCKS, 2 + n // _ITEMS_PER_BLOCK)
        require_memory(12 * n * rank + 32 * rows.n_entries, "Learning the lists")
        values = (rows.per_entry(rows.sizes) * sample.sizes[rows.indices]) ** -0.5
        arrays = values.astype(np.float32), rows.indices, rows.indptr
        by_item = csr_array(arrays, (n, rows.n_columns))
        both = by_item, by_item.T.tocsr()
        vectors = np.random.default_rng(0).random((n, rank), np.float32) - np.float32(0.5)
        for _ in range(_ITERATIONS):
            blocks = np.hsplit(vectors, rank // _BLOCK)
            tasks = [partial(_filtered, *both, block) for block in blocks]
            vectors = _orthonormal(np.hstack(run_together(tasks, n_threads)))
        return {"items": items, "vectors": vectors, "counts": rows.sizes}

    def signals(self, data: Interactions, learned: Arrays, cache: CacheBudget) -> list[Signal]:
        items = checked_items(data, learned)
        n_blocks = np.clip(learned["vectors"].size // max(1, len(items)) // _BLOCK, 1, _MOST_BLOCKS)
        vectors = checked_array(learned, "vectors", "float32", len(items), _BLOCK * int(n_blocks))
        counts = checked_array(learned, "counts", "int64", len(items))
        if not (np.abs(vectors).max(initial=0) < 2 and (counts > 0).all()):
            raise ValueError("the low-rank vectors are out of range")
        if not len(items):
            raise ValueError("the low-rank source has no items")
        roots = np.sqrt(counts)
        typical = np.average(np.linalg.norm(vectors, axis=1) * roots, weights=counts)
        links = FactorLinks(items, data.n_items, vectors, roots, max(typical, 1e-9))
        return whole_and_recent(data, links)


def _filtered(by_item: Any, by_user: Any, vectors: Singles) -> Singles:
    for _ in range(_STEPS_PER_ITERATION):
        vectors = by_item @ (by_user @ vectors)
    return vectors


def _orthonormal(vectors: Singles) -> Singles:
    """A basis of the columns, from their Gram matrix. A direction that they lack becomes 0."""
    with one_blas_thread():
        strengths, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
        norms = np.sqrt(np.where(strengths > 1e-7 * strengths[-1], strengths, np.inf))
        basis: Singles = vectors @ (axes / norms).astype(np.float32)
    return basis
