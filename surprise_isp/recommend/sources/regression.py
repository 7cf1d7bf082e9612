"""Weights between the most rated items, the head: each is regressed on all the others.

This is EASE (Steck 2019), with users weighted and a penalty that grows with an item's popularity.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...runtime._cache import CacheBudget
from ...runtime.arrays import Arrays, Floats, Ids
from ...runtime.lapack import invert_in_place
from ...runtime.memory import require_memory
from ...runtime.threads import run_blocks, run_together
from ...similarity.co_rating._traversal import centred
from ..interactions import Interactions
from ._gram import fill_lower_rows, weights_from_inverse
from .source import Signal, Source, dense_links, whole_and_recent

# The pairs of ratings that the Gram matrices may take in, at least and for each rating.
_FREE_PAIRS, _PAIRS_PER_RATING = 5e8, 40
# An item's penalty is the first number plus the second times its own diagonal entry.
_PICK_PENALTY, _TASTE_PENALTY = (200, 0.7), (100, 0.5)
# Without tastes to learn, it is tried only where the head holds this share of the ratings.
_LEAST_HEAD_SHARE = 0.5
_BYTES_PER_PAIR, _BYTES_PER_RATING = 12, 40

Gram = NDArray[np.float32]


class Regression(Source):
    """One regression on who rated what and, for tastes, one on the ratings less their baselines."""

    def suits(self, data: Interactions) -> bool:
        return data.head_share > (0 if data.is_rated else _LEAST_HEAD_SHARE)

    def is_needed(self, data: Interactions) -> bool:
        return data.is_rated

    def learn(self, data: Interactions, n_threads: int | None) -> Arrays:
        of_picks, of_tastes = _grams(data, data.head, n_threads)
        tasks = [partial(_regress, "picks", of_picks, *_PICK_PENALTY)]
        if data.is_rated:
            tasks.append(partial(_regress, "tastes", of_tastes, *_TASTE_PENALTY))
        arrays: Arrays = {"items": data.head}
        for each in run_together(tasks, n_threads):
            arrays |= each
        return arrays

    def signals(self, data: Interactions, learned: Arrays, cache: CacheBudget) -> list[Signal]:
        signals = whole_and_recent(data, dense_links(data, learned, "picks"))
        if "tastes" in learned:
            tastes = dense_links(data, learned, "tastes")
            tastes.is_signed = True
            signals.append(Signal("taste", tastes, taste=True))
        return signals


def _grams(data: Interactions, head: Ids, n_threads: int | None) -> tuple[Gram, Gram]:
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


def _regress(name: str, gram: Gram, fixed: float, relative: float) -> Arrays:
    """Overwrites the Gram matrix."""
    steps, step = np.zeros((0, 0), np.int16), 0.0
    if len(gram):
        np.fill_diagonal(gram, fixed + (1 + relative) * gram.diagonal())
        invert_in_place(gram)
        steps, step = weights_from_inverse(gram)
    return {name: steps, f"{name}_step": np.array([step])}
