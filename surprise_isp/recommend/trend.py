"""Which items are in fashion."""

from typing import NamedTuple

import numpy as np

from ..runtime._select import top_ids
from ..runtime.arrays import Flags, Floats, Ids
from .interactions import Interactions, winsorised_max

# As shares of the time that the ratings span, from the longest on. Infinity means no trend.
_HALF_LIVES = (np.inf, *(2.0**-power for power in range(1, 11)))
# A half-life is judged on each of the last three tenths of the ratings, by a list this long.
_CUTS, _DEPTH = (0.7, 0.8, 0.9), 50
_MOST_SAMPLED = 1_000_000
# Added to an item's recent and expected counts, so that one rating makes no trend.
_SMOOTHING = 0.5


class _Dated(NamedTuple):
    """The ratings that have a time."""

    users: Ids
    items: Ids
    seconds: Floats

    @classmethod
    def of(cls, data: Interactions, step: int = 1) -> "_Dated":
        rows, seconds = data.by_user, data.histories.seconds
        assert seconds is not None
        users = rows.per_entry(np.arange(rows.n_rows, dtype=np.int32))
        every = cls(users[::step], rows.indices[::step], seconds[::step])
        return every.only(~undated) if (undated := np.isnan(every.seconds)).any() else every

    def only(self, kept: Flags) -> "_Dated":
        return _Dated(self.users[kept], self.items[kept], self.seconds[kept])

    def counts(self, now: float, half_life: float, n_items: int) -> Floats:
        """Each item's ratings, of which one counts half for each half-life of its age.

        The few users who would count most are winsorised, so that none makes a trend alone.
        """
        weights = np.exp2(((self.seconds - now) / half_life).clip(-200, 0))
        totals = np.bincount(self.users, weights).astype(np.float64)
        most = winsorised_max(totals[totals > 0])
        weights *= (most / np.maximum(totals, most))[self.users]
        return np.bincount(self.items, weights, n_items).astype(np.float64, copy=False)


def learn_half_life(data: Interactions) -> float:
    """In seconds: the one whose most popular items would best have foretold the latest ratings."""
    dated = _Dated.of(data, data.by_user.n_entries // _MOST_SAMPLED + 1)
    dated, n_items = dated.only(dated.seconds <= data.present), data.by_item.n_rows
    if not len(dated.seconds):
        return np.inf
    # A few stray dates must not stretch the span.
    first, *cuts = np.quantile(dated.seconds, [0.01, *_CUTS], method="higher")
    half_lives = np.array(_HALF_LIVES) * ((data.present - first) or 1)
    discounts, gains = 1 / np.log2(2 + np.arange(min(_DEPTH, n_items))), np.zeros(len(half_lives))
    for cut, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
        earlier = dated.seconds < cut
        seen, later = dated.only(earlier), dated.only(~earlier & (dated.seconds < end))
        later_counts = later.counts(cut, np.inf, n_items)
        for place, half_life in enumerate(half_lives if earlier.any() else ()):
            best = top_ids(seen.counts(cut, half_life, n_items), _DEPTH)
            gains[place] += (later_counts[best] * discounts).sum()
    return float(half_lives[gains.argmax()])


def recent_counts(data: Interactions, half_life: float) -> Floats:
    if half_life == np.inf or not len((dated := _Dated.of(data)).seconds):
        return data.by_item.sizes.astype(np.float64)
    return dated.counts(data.present, half_life, data.by_item.n_rows)


class Fashion(NamedTuple):
    """Each item's recent popularity, in ratings, is `counts` times `boosts`."""

    counts: Floats
    # The recent count over what the item's share of all ratings would lead one to expect.
    boosts: Floats
    half_life: float = np.inf
    # The highest recent popularity.
    top_count: float = 1.0

    @property
    def has_trend(self) -> bool:
        return self.half_life < np.inf

    @classmethod
    def of(cls, data: Interactions, half_life: float) -> "Fashion":
        sizes = data.by_item.sizes.astype(np.float64)
        if half_life == np.inf:
            return cls(sizes, np.ones_like(sizes))
        recent = recent_counts(data, half_life)
        scale = max(recent.sum(), 1e-9) / max(1, data.by_item.n_entries)
        boosts = (recent + _SMOOTHING) / (sizes * scale + _SMOOTHING)
        return cls(recent / (scale * boosts), boosts, half_life, max(recent.max(), 1e-9) / scale)
