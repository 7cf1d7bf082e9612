"""The users whose lists are scored. They depend on the fold, never on the algorithm."""

import numpy as np

from ..runtime.arrays import Flags
from .held_out import HeldOut
from .ranking import Lists, Relevance, coverage, novelty
from .sums import Sums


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
