"""People who liked this also liked."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..runtime.arrays import Flags, Floats, Ids
from ..runtime.threads import run_blocks
from ._co_raters import WalkScratch
from .models import ListModel

_PAIRS_AT_ONCE = 2**20

# Inner ids from the most similar on, and their similarities.
SimilarRow = tuple[list[int], list[float]]


def similar_rows(
    model: ListModel, items: Ids, n: int, allowed: Flags | None, n_threads: int | None
) -> Iterator[SimilarRow]:
    """For each item, up to n others."""
    n_items = model.data.by_item.n_rows
    flags = np.ones(n_items, np.bool_) if allowed is None else allowed
    n = min(n, n_items)
    size = max(1, _PAIRS_AT_ONCE // n)
    for start in range(0, len(items), size):
        found, similarities = _batch(model, items[start : start + size], n, flags, n_threads)
        rows = zip(found.tolist(), similarities.tolist(), (found >= 0).sum(axis=1), strict=True)
        yield from ((ids[:length], values[:length]) for ids, values, length in rows)


def _batch(
    model: ListModel, items: Ids, n: int, allowed: Flags, n_threads: int | None
) -> tuple[Ids, Floats]:
    found, similarities = np.full((len(items), n), -1, np.int32), np.zeros((len(items), n))
    co_raters = model.co_raters

    def work(start: int, stop: int) -> None:
        rows = slice(start, stop)
        with model.walk_scratches.borrow(partial(WalkScratch, len(allowed))) as scratch:
            co_raters.write_similar(items[rows], allowed, found[rows], similarities[rows], scratch)

    run_blocks(work, len(items), n_threads)
    return found, similarities
