"""Which items are in fashion."""

from typing import NamedTuple

import numpy as np

from ..runtime._select import top_ids
from ..runtime.arrays import Floats, Ids
from .interactions import Interactions

# As shares of the time that the ratings span, from the longest on. Infinity means no trend.
_HALF_LIVES = (np.inf, *(2.0**-power for power in range(1, 11)))
# A half-life is judged on each of the last three tenths of the ratings, by a list this long.
_CUTS, _DEPTH = (0.7, 0.8, 0.9), 50
_MOST_SAMPLED = 1_000_000
# Added to an item's recent and expected counts, so that one rating makes no trend.
_SMOOTHING = 0.5


def _decayed_counts(items: Ids, ages: Floats, half_life: float, n_items: int) -> Floats:
    weights = np.exp2(np.maximum(ages * (-1 / half_life), -200))
    return np.bincount(items, weights, n_items).astype(np.float64, copy=False)


def _dated(data: Interactions, step: int = 1) -> tuple[Ids, Floats]:
    """The items and times of the ratings that have one."""
    assert data.histories.seconds is not None
    items, seconds = data.by_user.indices[::step], data.histories.seconds[::step]
    known = ~np.isnan(seconds)
    return (items, seconds) if known.all() else (items[known], seconds[known])


def learn_half_life(data: Interactions) -> float:
    """In seconds: the one whose most popular items would best have foretold the latest ratings."""
    items, seconds = _dated(data, data.by_user.n_entries // _MOST_SAMPLED + 1)
    if not len(seconds):
        return np.inf
    # A few stray dates must not stretch the span.
    first, *cuts, last = np.quantile(seconds, [0.01, *_CUTS, 0.999], method="higher")
    half_lives, n_items = np.array(_HALF_LIVES) * ((last - first) or 1), data.by_item.n_rows
    discounts, gains = 1 / np.log2(2 + np.arange(min(_DEPTH, n_items))), np.zeros(len(half_lives))
    for cut, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
        earlier = seconds < cut
        later_counts = np.bincount(items[~earlier & (seconds < end)], minlength=n_items)
        seen, ages = items[earlier], cut - seconds[earlier]
        for place, half_life in enumerate(half_lives if earlier.any() else ()):
            best = top_ids(_decayed_counts(seen, ages, half_life, n_items), _DEPTH)
            gains[place] += (later_counts[best] * discounts).sum()
    return float(half_lives[gains.argmax()])


def _present(data: Interactions) -> float:
    """Nearly the latest time, so that a few stray dates in the future are not taken for it."""
    seconds = _dated(data, data.by_user.n_entries // _MOST_SAMPLED + 1)[1]
    return float(np.quantile(seconds, 0.999, method="higher")) if len(seconds) else 0.0


def recent_counts(data: Interactions, half_life: float) -> Floats:
    """Each item's ratings, of which one counts half for each half-life of its age."""
    if half_life == np.inf or not len((dated := _dated(data))[0]):
        return data.by_item.sizes.astype(np.float64)
    items, seconds = dated
    ages = np.maximum(_present(data) - seconds, 0)
    return _decayed_counts(items, ages, half_life, data.by_item.n_rows)


class Fashion(NamedTuple):
    """Each item's recent popularity, in ratings, is `counts` times `boosts`."""

    counts: Floats
    # The recent count over what the item's share of all ratings would lead one to expect.
    boosts: Floats
    present: float = 0.0
    half_life: float = np.inf

    @classmethod
    def of(cls, data: Interactions, half_life: float) -> "Fashion":
        sizes = data.by_item.sizes.astype(np.float64)
        if half_life == np.inf:
            return cls(sizes, np.ones_like(sizes))
        recent = recent_counts(data, half_life)
        scale = max(recent.sum(), 1e-9) / max(1, data.by_item.n_entries)
        boosts = (recent + _SMOOTHING) / (sizes * scale + _SMOOTHING)
        return cls(recent / (scale * boosts), boosts, _present(data), half_life)
