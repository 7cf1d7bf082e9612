"""Weights between the most rated items, the head: each is regressed on all the others.

This is EASE (Steck 2019), with users weighted and a penalty that grows with an item's popularity.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Ids
from ..runtime.lapack import invert_in_place
from ..runtime.memory import require_memory
from ..runtime.threads import run_blocks
from ..similarity._co_rating import centred
from ._gram import fill_lower_rows, weights_from_inverse
from .interactions import Interactions

_USUAL_HEAD, LARGEST_HEAD = 2000, 4000
# The head grows past its usual size until it holds this share of the ratings, but only by items
# that have enough ratings to learn from.
_WANTED_SHARE, _ENOUGH_RATINGS = 0.75, 20
# An item's penalty is the first number plus the second times its own diagonal entry.
_PICK_PENALTY, _TASTE_PENALTY = (200, 0.7), (100, 0.5)
_BYTES_PER_PAIR, _BYTES_PER_RATING = 12, 40

Gram = NDArray[np.float32]


class DenseWeights(NamedTuple):
    """The weight from the head's j-th item to its i-th is `steps[j, i] * step`."""

    steps: NDArray[np.int16]
    step: float


NO_WEIGHTS = DenseWeights(np.zeros((0, 0), np.int16), 0.0)


def choose_head(data: Interactions) -> Ids:
    counts = data.by_item.sizes[data.by_popularity]
    covering = np.searchsorted(counts.cumsum(), _WANTED_SHARE * counts.sum())
    grown = min(int(covering), np.count_nonzero(counts >= _ENOUGH_RATINGS), LARGEST_HEAD)
    return data.by_popularity[: min(max(_USUAL_HEAD, grown), np.count_nonzero(counts >= 2))]


def grams(data: Interactions, head: Ids, n_threads: int | None) -> tuple[Gram, Gram]:
    """The lower triangles for who rated what, and for the ratings less their baselines."""
    n, n_ratings = len(head), int(data.by_item.sizes[head].sum())
    require_memory(_BYTES_PER_PAIR * n * n + _BYTES_PER_RATING * n_ratings, "Learning the lists")
    both = np.zeros((2, n, n), np.float32)
    if n:
        of_users, of_items = data.biases
        by_item = centred(data.by_item.take(head), of_items[head], data.mean + of_users, 0)
        np.divide(by_item.data, data.unit, out=by_item.data)
        by_user, weights = by_item.transposed(), data.user_weights
        run_blocks(
            lambda *rows: fill_lower_rows(by_item, by_user, weights, both, *rows), n, n_threads
        )
    return both[0], both[1]


def pick_weights(gram: Gram, strength: float) -> DenseWeights:
    """Overwrites the Gram matrix. `strength` multiplies the usual penalty."""
    return _regress(gram, *(strength * part for part in _PICK_PENALTY))


def taste_weights(gram: Gram) -> DenseWeights:
    return _regress(gram, *_TASTE_PENALTY)


def _regress(gram: Gram, fixed: float, relative: float) -> DenseWeights:
    if not len(gram):
        return NO_WEIGHTS
    np.fill_diagonal(gram, fixed + (1 + relative) * gram.diagonal())
    invert_in_place(gram)
    return DenseWeights(*weights_from_inverse(gram))
