"""Weights between the most rated items, the head: each is regressed on all the others.

This is EASE (Steck 2019), with users weighted and a penalty that grows with an item's popularity.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Floats, Ids
from ..runtime.lapack import invert_in_place
from ..runtime.memory import require_memory
from ..runtime.threads import run_blocks
from ..similarity.co_rating._traversal import centred
from ._gram import fill_lower_rows, weights_from_inverse
from .interactions import Interactions

_USUAL_HEAD, LARGEST_HEAD = 2000, 4000
# The head grows past its usual size until it holds this share of the ratings, but only by items
# that have enough ratings to learn from.
_WANTED_SHARE, _ENOUGH_RATINGS = 0.75, 20
# Nor does it grow so far that lists for all users would read more weights than this.
_MOST_VOTES = 4 * 10**10
# The pairs of ratings that the Gram matrices may take in, at least and for each rating.
_FREE_PAIRS, _PAIRS_PER_RATING = 5e8, 40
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
    affordable = min(LARGEST_HEAD, _MOST_VOTES // max(1, data.by_item.n_entries))
    grown = min(int(covering), int(np.count_nonzero(counts >= _ENOUGH_RATINGS)), affordable)
    return data.by_popularity[: min(max(_USUAL_HEAD, grown), np.count_nonzero(counts >= 2))]


def grams(data: Interactions, head: Ids, n_threads: int | None) -> tuple[Gram, Gram]:
    """The lower triangles for who rated what, and for the ratings less their baselines."""
    n, n_ratings = len(head), int(data.by_item.sizes[head].sum())
    require_memory(_BYTES_PER_PAIR * n * n + _BYTES_PER_RATING * n_ratings, "Learning the lists")
    both = np.zeros((2, n, n), np.float32)
    if not n:
        return both[0], both[1]
    (of_users, of_items), counts = data.biases, _times_counted(data, n_ratings)
    by_item = data.by_item if counts.all() else data.by_item.only_columns(counts > 0)
    by_item = centred(by_item.take(head), of_items[head], data.mean + of_users, 0)
    np.divide(by_item.data, data.unit, out=by_item.data)
    work = partial(fill_lower_rows, by_item, by_item.transposed(), data.user_weights * counts, both)
    run_blocks(work, n, n_threads)
    return both[0], both[1]


def _times_counted(data: Interactions, n_in_head: int) -> Floats:
    """1 for each user, unless that is too much work. Then a few heavy users stand for the rest."""
    sizes = data.by_user.sizes * (n_in_head / data.by_user.n_entries)
    budget, longest = max(_FREE_PAIRS, _PAIRS_PER_RATING * n_in_head), sizes.max()
    while (sizes * np.minimum(sizes, longest)).sum() / 2 > budget:
        longest *= 0.8
    inverse_chances = np.maximum(1, sizes / longest)
    counted: Floats = inverse_chances * (
        np.random.default_rng(0).random(len(sizes)) * inverse_chances < 1
    )
    return counted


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
