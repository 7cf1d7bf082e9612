"""A ridge regression from a user's history so far to their next item (after Park et al. 2025)."""

from dataclasses import dataclass

import numpy as np

from ...runtime._cache import CacheBudget
from ...runtime.arrays import Arrays, places_in
from ...runtime.lapack import solve_in_place
from ...runtime.memory import require_memory
from ..interactions import Interactions
from ._gram import add_sequences
from .source import Signal, Source, dense_links

_MOST_ITEMS, _ENOUGH_RATINGS = 3000, 10
# An item's penalty grows by this share of its own diagonal entry.
_RELATIVE_PENALTY = 0.2
# Ratings whose weight has decayed below this are left out of the Gram matrices.
_LEAST_WEIGHT = 0.02
_BYTES_PER_PAIR = 14


@dataclass(frozen=True)
class NextItem(Source):
    """A rating in the history weighs `decay` to the power of its number of places back."""

    decay: float
    penalty: float

    def suits(self, data: Interactions) -> bool:
        return data.is_timed and bool((data.by_item.sizes >= _ENOUGH_RATINGS).any())

    def learn(self, data: Interactions, n_threads: int | None) -> Arrays:
        n = min(_MOST_ITEMS, int((data.by_item.sizes >= _ENOUGH_RATINGS).sum()))
        require_memory(_BYTES_PER_PAIR * n * n, "Learning the lists")
        items, sequences = data.by_popularity[: max(1, n)], data.sequences
        gram, targets = np.zeros((2, len(items), len(items)), np.float32)
        reach = int(np.log(_LEAST_WEIGHT) / np.log(self.decay)) + 2
        add_sequences(sequences, places_in(items, data.n_items), self.decay, reach, gram, targets)
        gram += gram.T
        np.fill_diagonal(gram, self.penalty + (1 + _RELATIVE_PENALTY) * gram.diagonal())
        solve_in_place(gram, targets)
        step = max(float(np.abs(targets).max()), 1e-9) / 32000
        targets /= step
        steps = np.rint(targets, out=targets).astype(np.int16).T.copy()
        return {"items": items, "weights": steps, "weights_step": np.array([step])}

    def signals(self, data: Interactions, learned: Arrays, cache: CacheBudget) -> list[Signal]:
        return [Signal("recent", dense_links(data, learned, "weights"), self.decay)]
