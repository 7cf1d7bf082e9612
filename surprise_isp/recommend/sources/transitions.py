"""Sparse links between items that people rated one soon after the other."""

import numpy as np

from ...data._csr import CSR
from ...persistence.stored_ratings import checked_array
from ...runtime._cache import CacheBudget
from ...runtime.arrays import Arrays
from ..interactions import Interactions
from ._links import StoredLinks, strongest_transitions
from .source import Signal, Source, checked_items

# Pairs this many places apart count, in either order, by this to the power of their distance.
_REACH, _FADING = 5, 0.7
_WIDTH, _DECAY = 50, 0.5
# A link is divided by these powers of the counts of its first item and of its second.
_FROM_POWER, _TO_POWER = 0.5, 0.3


class Transitions(Source):
    """They reach the rare items that the regressions leave out."""

    def suits(self, data: Interactions) -> bool:
        return data.is_timed

    def learn(self, data: Interactions, n_threads: int | None) -> Arrays:
        sequences, counts = data.sequences, np.maximum(data.by_item.sizes, 1)
        entries = sequences.with_data(np.arange(sequences.n_entries, dtype=np.float64)).transposed()
        fading, factors = _FADING ** np.arange(_REACH + 1, dtype=np.float64), counts**-_TO_POWER
        rows = strongest_transitions(sequences, entries, fading, factors, _WIDTH)
        weights = rows.data * rows.per_entry(counts**-_FROM_POWER)
        items = np.arange(data.n_items, dtype=np.int32)
        arrays: Arrays = {"items": items, "offsets": rows.indptr, "others": rows.indices}
        return arrays | {"weights": weights.astype(np.float32)}

    def signals(self, data: Interactions, learned: Arrays, cache: CacheBudget) -> list[Signal]:
        items = checked_items(data, learned)
        offsets = checked_array(learned, "offsets", "int64", len(items) + 1)
        others = checked_array(learned, "others", "int32", offsets[-1])
        weights = checked_array(learned, "weights", "float32", len(others))
        in_range = ((others >= 0) & (others < len(items)) & (weights >= 0) & (weights < 1e9)).all()
        if offsets[0] or (offsets[1:] < offsets[:-1]).any() or not in_range:
            raise ValueError("the transitions are out of range")
        rows = CSR(offsets, items[others], weights.astype(np.float64), data.n_items)
        return [Signal("recent", StoredLinks(items, rows.only(rows.indices >= 0)), _DECAY)]
