"""Top-N lists against held-out ratings."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..data.ids import RawId
from ..recommend.records import Recommendation
from ..runtime.arrays import Flags, Ids, Positions
from .held_out import HeldOut
from .sums import Sums, add_up

# By user, the items or the `Recommendation`s, best first.
UserLists = Mapping[RawId, Sequence[Any]] | Iterable[tuple[RawId, Sequence[Any]]]


class Lists(NamedTuple):
    """A row of items for each user, numbered as in a `HeldOut`. Items of -1 pad a short row.

    An id that the `HeldOut` lacks has the number after its last.
    """

    users: Ids
    items: Ids

    @classmethod
    def read(cls, lists: UserLists, held_out: HeldOut, n: int) -> "Lists":
        by_user = {}
        for user, entries in lists.items() if isinstance(lists, Mapping) else lists:
            listed = [e.item if isinstance(e, Recommendation) else e for e in entries[:n]]
            if len(set(listed)) < len(listed):
                raise ValueError(f"The list of user {user!r} repeats an item.")
            by_user[user] = listed
        users = held_out.user_ids.inner(list(by_user))
        inner = held_out.item_ids.inner(list(chain.from_iterable(by_user.values())))
        users[users < 0], inner[inner < 0] = len(held_out.user_ids), len(held_out.item_ids)
        lengths = np.fromiter(map(len, by_user.values()), np.int64, len(by_user))
        items = np.full((len(users), lengths.max(initial=0)), -1, np.int32)
        items[np.arange(items.shape[1]) < lengths[:, None]] = inner
        return cls(users, items)

    def of(self, users: Flags) -> "Lists":
        rows = np.append(users, False)[self.users]
        return Lists(self.users[rows], self.items[rows])


class Relevance:
    """The relevant items among some of the held-out rows, which lists should find."""

    def __init__(self, held_out: HeldOut, rows: Flags) -> None:
        self._held_out, self._stride = held_out, len(held_out.item_ids) + 2
        rows = rows & held_out.relevant
        pairs = np.sort(self._pairs_of(held_out.users[rows], held_out.items[rows]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        self._counts = np.bincount(pairs // self._stride, minlength=len(held_out.user_ids))
        # A last pair that is beyond any other gives every search a place to end.
        self._pairs = np.append(pairs, np.iinfo(np.int64).max)
        self.users: Flags = self._counts > 0

    def _pairs_of(self, users: Ids, items: Ids) -> Positions:
        return users.astype(np.int64) * self._stride + items + 1

    def sums(self, lists: Lists, n: int) -> Sums:
        """Over the users who have a relevant item. One without a list scores 0."""
        users, items = lists.of(self.users)
        pairs = self._pairs_of(users[:, None], items)
        rows, places = np.nonzero(self._pairs[np.searchsorted(self._pairs, pairs)] == pairs)
        possible = self._counts.clip(1, min(n, len(self._pairs)))
        gains = 1 / np.log2(np.arange(max(items.shape[1], possible.max(initial=1))) + 2)
        hits = np.bincount(users[rows], minlength=len(self.users))
        gained = np.bincount(users[rows], gains[places], len(self.users))
        parts = {
            "ndcg": (gained / np.cumsum(gains)[possible - 1], self.users),
            "precision_at_n": (hits / n, self.users),
            "recall_at_n": (hits / self._counts.clip(1), self.users),
        }
        return add_up(parts, self._held_out.user_bundles)


def coverage(lists: Lists, held_out: HeldOut) -> float:
    n_items = len(held_out.training.items)
    shown = lists.items[(lists.items >= 0) & (lists.items < n_items)]
    return np.count_nonzero(np.bincount(shown)) / n_items


def novelty(lists: Lists, held_out: HeldOut) -> Sums:
    """An item without training ratings ranks after all the others."""
    ranks, listed = held_out.training.popularity_ranks, lists.items >= 0
    totals = (np.append(ranks, len(ranks) + 1).take(lists.items, mode="clip") * listed).sum(axis=1)
    bundles = np.append(held_out.user_bundles, 0)[lists.users]
    return add_up({"novelty": (totals, listed.sum(axis=1))}, bundles)
