"""The chance that a user picks an item: by popularity alone, or by links from what they rated."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..runtime._cache import CacheBudget, ScratchPool
from ..runtime.arrays import Flags, Floats, Ids, Positions, places_in
from ..runtime.lazy import lazy
from ..runtime.threads import run_blocks
from ._co_raters import CoRaters, SparseLinks
from ._shortlist import Shortlister, ShortlistScratch
from .dense import NO_WEIGHTS, DenseWeights
from .interactions import Histories, Interactions
from .trend import Fashion

# Added to an item's count where popularity is discounted, so that flukes do not take over.
_COUNT_OFFSET = 5
# At a novelty of 1, a chance is divided by the item's count to this power.
_FULL_NOVELTY = 0.9
# A history without times gets this share of the learned trend, and popularity only as a filler.
_UNDATED_TREND, _UNDATED_POPULARITY = 0.4, 0.003


class Settings(NamedTuple):
    """What is learned from held-out ratings. The defaults stand where those are too few."""

    # Multiplies the usual penalty of the dense weights.
    penalty: float = 1.0
    # The worth of a sparse link, and of an item's share of all users, beside a dense weight.
    link_weight: float = 0.03
    popularity: float = 0.03
    # A chance is divided by the item's count to this power.
    fame_discount: float = 0.1
    # A user's latest rating weighs 1, which falls towards `old_weight` with each later rating.
    old_weight: float = 1.0
    half_life: float = 4.0
    # The power of an item's boost from fashion that multiplies its chance.
    trend: float = 0.0
    # Added to `popularity` for a user who has long been away.
    absent_popularity: float = 0.3


@dataclass(frozen=True, eq=False)
class Ranks:
    """Numbers the items with the head first, and the rest from the most rated on."""

    data: Interactions
    head: Ids

    @lazy
    def items(self) -> Ids:
        in_tail = np.ones(self.data.by_item.n_rows, np.bool_)
        in_tail[self.head] = False
        return np.append(self.head, self.data.by_popularity[in_tail[self.data.by_popularity]])

    @lazy
    def of_items(self) -> Ids:
        return places_in(self.items, len(self.items))

    def links(self, co_raters: CoRaters, cache: CacheBudget) -> SparseLinks | None:
        if len(self.head) == len(self.items):
            return None
        tail_rows = self.data.by_user.only_columns(self.of_items >= len(self.head))
        return SparseLinks(co_raters, self.of_items, len(self.head), tail_rows, cache)


class Catalogue(NamedTuple):
    """Each rank's multiplier, 0 if it may not be listed; and the tail from the likeliest on."""

    multipliers: Floats
    tail: Ids


class Shortlist(NamedTuple):
    """One row per user, likeliest first. Items of -1 pad a short row."""

    items: Ids
    chances: Floats
    tastes: Floats


@dataclass(frozen=True, eq=False)
class Picker:
    """Without weights and links, every user gets the same chances."""

    ranks: Ranks
    fashion: Fashion
    settings: Settings
    picks: DenseWeights = NO_WEIGHTS
    tastes: DenseWeights = NO_WEIGHTS
    links: SparseLinks | None = None
    scratches: ScratchPool[ShortlistScratch] = field(default_factory=ScratchPool)

    @classmethod
    def by_popularity(cls, data: Interactions, counts: Floats) -> "Picker":
        fashion = Fashion(counts, np.ones_like(counts))
        return cls(
            Ranks(data, np.empty(0, np.int32)), fashion, Settings(popularity=1.0, fame_discount=0.0)
        )

    @lazy
    def for_undated(self) -> "Picker":
        """For a history without times, which states a taste more than a moment."""
        settings = self.settings._replace(
            trend=_UNDATED_TREND * self.settings.trend, popularity=_UNDATED_POPULARITY
        )
        return replace(self, settings=settings)

    @lazy
    def _shares(self) -> Floats:
        data = self.ranks.data
        # An item that nobody has rated lately stays in the catalogue, below the rest.
        counts = np.maximum(self.fashion.counts, 1e-30 * data.by_item.sizes)
        shares: Floats = counts[self.ranks.items] / data.by_user.n_rows
        return shares

    @lazy
    def _kernel(self) -> Shortlister:
        weights = self.picks, self.tastes, self.links, self.settings, self.fashion
        return Shortlister(self.ranks.data, self.ranks.of_items, self._shares, *weights)

    @lazy
    def _latest_catalogue(self) -> dict[float, Catalogue]:
        return {}

    def _new_scratch(self) -> ShortlistScratch:
        return ShortlistScratch(len(self.ranks.items))

    def catalogue(self, allowed: Flags | None, novelty: float) -> Catalogue:
        whole = self._latest_catalogue.get(novelty)
        if whole is None:
            whole = self._whole_catalogue(novelty)
            self._latest_catalogue.clear()
            self._latest_catalogue[novelty] = whole
        if allowed is None:
            return whole
        allowed = allowed[self.ranks.items]
        return Catalogue(whole.multipliers * allowed, whole.tail[allowed[whole.tail]])

    def _whole_catalogue(self, novelty: float) -> Catalogue:
        counts = self.ranks.data.by_item.sizes + _COUNT_OFFSET
        discount = self.settings.fame_discount * (1 - novelty) + _FULL_NOVELTY * novelty
        multipliers = (counts / counts.max()) ** -discount
        multipliers *= self.fashion.boosts**self.settings.trend
        multipliers, n_head = multipliers[self.ranks.items], len(self.ranks.head)
        tail = np.argsort(-(self._shares * multipliers)[n_head:], kind="stable") + n_head
        return Catalogue(multipliers, tail.astype(np.int32))

    def shortlist(
        self,
        catalogue: Catalogue,
        histories: Histories,
        users: Ids,
        width: int,
        n_threads: int | None,
    ) -> Shortlist:
        kernel, shape = self._kernel, (len(users), width)
        found, chances, tastes = np.full(shape, -1, np.int32), np.zeros(shape), np.zeros(shape)

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            results = found[rows], chances[rows], tastes[rows]
            with self.scratches.borrow(self._new_scratch) as scratch:
                kernel.fill(histories, users[rows], catalogue, *results, scratch)

        run_blocks(work, len(users), n_threads)
        return Shortlist(np.where(found < 0, found, self.ranks.items[found]), chances, tastes)

    def reasons(
        self, histories: Histories, users: Ids, items: Ids, n: int, n_threads: int | None
    ) -> tuple[Positions, Floats]:
        """For each pair, up to n entries of `histories`, followed by -1s, and their shares."""
        kernel, ranks = self._kernel, self.ranks.of_items[items]
        shape = len(users), min(n, int(histories.ratings.sizes[users].max(initial=0)))
        entries, shares = np.full(shape, -1, np.int64), np.zeros(shape)

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            results = entries[rows], shares[rows]
            with self.scratches.borrow(self._new_scratch) as scratch:
                kernel.write_reasons(histories, users[rows], ranks[rows], *results, scratch)

        run_blocks(work, len(users), n_threads)
        return entries, shares
