"""Each item's most similar others: what the same people liked, or by a measure."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..runtime._cache import CacheBudget
from ..runtime.arrays import Flags, Floats, Ids
from ..runtime.threads import run_blocks
from ..similarity._neighbours import Neighbours
from ..similarity.measure import Measure
from ._co_raters import WalkScratch
from .models import ListModel

_PAIRS_AT_ONCE, _MANY_QUERIES = 2**20, 1000
# A similarity that rounds to 0 at 12 decimals is noise.
_LEAST_SIMILARITY = 5e-13

# Writes a row for each query: inner ids from the most similar on, and their similarities. It
# leaves the rest of a row alone.
Finder = Callable[[Ids, Ids, Floats], None]


def liked_together(model: ListModel, allowed: Flags | None) -> Finder:
    flags = np.ones(model.data.by_item.n_rows, np.bool_) if allowed is None else allowed
    co_raters = model.co_raters

    def find(items: Ids, found: Ids, similarities: Floats) -> None:
        with model.walk_scratches.borrow(partial(WalkScratch, len(flags))) as scratch:
            co_raters.write_similar(items, flags, found, similarities, scratch)

    return find


def nearest_by(
    measure: Measure, n: int, allowed: Flags | None, n_queries: int, cache: CacheBudget
) -> Finder:
    """Those with a positive similarity."""
    is_worth_preparing = allowed is None and n_queries >= _MANY_QUERIES
    kernel = measure.kernel_for_nearest(n + 1) if is_worth_preparing else measure.kernel
    ids = None if allowed is None else np.flatnonzero(allowed).astype(np.int32)
    # A list is worth caching only if several ids share it, as those of one group do.
    is_shared = n_queries > 1 and kernel.queries.count < kernel.queries.n_members
    lists = Neighbours(kernel, n, False, cache if is_shared else CacheBudget(0), ids)

    def find(queries: Ids, found: Ids, similarities: Floats) -> None:
        lists.write_lists(queries, found, similarities)
        if kernel.surprise_rules:
            found[similarities <= _LEAST_SIMILARITY] = -1

    return find


def find_all(find: Finder, queries: Ids, n: int, n_threads: int | None) -> tuple[Ids, Floats]:
    """Rows of n, which end in ids of -1 where there are fewer."""
    found, similarities = np.empty((len(queries), n), np.int32), np.zeros((len(queries), n))

    def work(start: int, stop: int) -> None:
        found[start:stop] = -1
        find(queries[start:stop], found[start:stop], similarities[start:stop])

    run_blocks(work, len(queries), n_threads)
    return found, similarities


def find_in_batches(
    find: Finder, queries: Ids, n: int, n_threads: int | None
) -> Iterator[tuple[Ids, Floats]]:
    size = max(1, _PAIRS_AT_ONCE // n)
    for start in range(0, len(queries), size):
        yield find_all(find, queries[start : start + size], n, n_threads)
