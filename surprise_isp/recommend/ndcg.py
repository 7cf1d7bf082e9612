"""Normalised discounted cumulative gain (nDCG), with gains of 0 or 1."""

import numpy as np

from ..runtime.arrays import Flags, Floats, Ids, Positions


class RelevantItems:
    """The (user, item) pairs that lists should find. `counts` has their number by user."""

    def __init__(self, users: Ids | Positions, items: Ids, n_users: int) -> None:
        keys = np.sort(_keys(users, items))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        self.counts: Positions = np.bincount(keys >> 32, minlength=n_users)
        # A sentinel, so that every binary search ends on an entry.
        self._keys = np.append(keys, np.iinfo(np.int64).max)

    def contains(self, users: Ids | Positions, items: Ids) -> Flags:
        """The arrays are broadcast against each other. An item of -1 is never relevant."""
        keys = _keys(users, items)
        found: Flags = self._keys[self._keys.searchsorted(keys)] == keys
        return found


def _keys(users: Ids | Positions, items: Ids) -> Positions:
    return (users.astype(np.int64) << 32) + items + 1


def ndcg(hits: Flags, n_relevant: Positions, n: int) -> Floats:
    """For each row of `hits`: a list of up to n, for a user with at least one relevant item."""
    longest = min(n, max(hits.shape[1], n_relevant.max(initial=1)))
    discounts = 1 / np.log2(2 + np.arange(longest))
    ideal = discounts.cumsum()[np.minimum(n_relevant, longest) - 1]
    gains: Floats = (hits * discounts[: hits.shape[1]]).sum(axis=1) / ideal
    return gains
