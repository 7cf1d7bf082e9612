"""The metrics of top-N lists, and the users whom they are taken over."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..data.ids import RawId
from ..recommend.ndcg import RelevantItems, ndcg
from ..recommend.records import Recommendation
from ..runtime.arrays import Flags, Ids
from .held_out import HeldOut
from .metric_sums import Parts, Sums, add_up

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
        rows = rows & held_out.relevant
        self._bundles = held_out.user_bundles
        self._items = RelevantItems(held_out.users[rows], held_out.items[rows], len(self._bundles))
        self.users: Flags = self._items.counts > 0

    def sums(self, lists: Lists, n: int) -> Sums:
        """Over the users who have a relevant item. One without a list scores 0."""
        users, items = lists.of(self.users)
        hits, counts = self._items.contains(users[:, None], items), self._items.counts
        n_hits, gains = np.zeros((2, len(counts)))
        n_hits[users], gains[users] = hits.sum(axis=1), ndcg(hits, counts[users], n)
        parts: Parts = {
            "ndcg": (gains, self.users),
            "precision_at_n": (n_hits / n, self.users),
            "recall_at_n": (n_hits / counts.clip(1), self.users),
        }
        return add_up(parts, self._bundles)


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


class Audience:
    """The trainset's users and, with `new_users`, the others who have a relevant item.

    If those are more than `max_users`, it is a sample of the ones who have a relevant item.
    """

    def __init__(
        self, held_out: HeldOut, new_users: bool, max_users: int | None = None, seed: int = 0
    ) -> None:
        self._held_out = held_out
        has_relevant = np.zeros(len(held_out.user_ids), np.bool_)
        has_relevant[held_out.users[held_out.relevant]] = True
        self.fallback_users: Flags = has_relevant & held_out.is_new_user
        self.users: Flags = ~held_out.is_new_user | (self.fallback_users & new_users)
        pool = np.flatnonzero(self.users & has_relevant)
        self.n_eligible, self.is_sample = len(pool), False
        if max_users is not None and max_users < self.users.sum():
            self.is_sample, self.users = True, np.zeros_like(self.users)
            self.users[np.random.default_rng(seed).permutation(pool)[:max_users]] = True
        self.relevance = Relevance(held_out, self.users[held_out.users])
        self.counts = {
            "n_list_users": int(self.relevance.users.sum()),
            "n_fallback_users": int(self.fallback_users.sum()),
        }

    def score(self, lists: Lists, n: int) -> tuple[Sums, dict[str, float]]:
        """The metrics that are sums over users, and the other figures."""
        lists = lists.of(self.users)
        sums = self.relevance.sums(lists, n) | novelty(lists, self._held_out)
        return sums, {"coverage": coverage(lists, self._held_out), **self.counts}
