"""All that the algorithms of a comparison share on one fold."""

import copy
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from surprise import AlgoBase, Trainset

from ..algorithms.wrapper import WithLists
from ..data.ratings import Ratings
from ..data.trainset import ArrayTrainset, read_trainset
from ..recommend.methods import ListMethods
from ..runtime.arrays import Flags
from ..runtime.lazy import lazy, without_lazy
from .audience import Audience
from .held_out import HeldOut, Training
from .ranking import Relevance

# "user" or "item", and "none", "few" or "many" for its training ratings.
Group = tuple[str, str]

_LEVELS = ("none", "few", "many")


@dataclass(frozen=True)
class Scoring:
    """`few` is the most training ratings that count as few, or 0 for no breakdown."""

    top_n: int | None
    new_users: bool
    few: int

    @property
    def group_names(self) -> list[Group]:
        return list(product(("user", "item"), _LEVELS)) if self.few else []

    def groups(self, held_out: HeldOut) -> dict[Group, Flags]:
        """The rows of each."""
        counts = held_out.training_counts() if self.few else {}
        levels = {side: np.digitize(each, [1, self.few + 1]) for side, each in counts.items()}
        return {(s, level): levels[s] == _LEVELS.index(level) for s, level in self.group_names}


class Fold:
    def __init__(
        self,
        split: tuple[Trainset, list[Any]],
        scoring: Scoring,
        max_users: int | None,
        seed: int,
    ) -> None:
        self.trainset, testset = split
        self.scoring, self.held_out = scoring, HeldOut(testset, Training(self.trainset))
        self.groups = scoring.groups(self.held_out)
        self.audience = None
        if scoring.top_n:
            self.audience = Audience(self.held_out, scoring.new_users, max_users, seed)
            self.listed_users, self.relevance = self._list_groups(self.audience)

    def _list_groups(self, audience: Audience) -> tuple[Flags, dict[Group, Relevance]]:
        """Who needs a list, and what is relevant in each group."""
        listed, relevance = audience.users, {}
        for group, rows in self.groups.items():
            users = audience.users
            # The fallback list is scored here even if new users are left out elsewhere.
            if group == ("user", "none") and not self.scoring.new_users:
                users = audience.fallback_users
            listed = listed | users
            relevance[group] = Relevance(self.held_out, rows & users[self.held_out.users])
        return listed, relevance

    def __getstate__(self) -> dict[str, Any]:
        return without_lazy(self)

    def trainset_for(self, algo: AlgoBase) -> Trainset:
        """In the form that the algorithm reads, so that making the fold is not in its time."""
        if isinstance(unwrapped(algo), ListMethods):
            return copy.copy(self._on_arrays)
        return copy.copy(self._on_both if isinstance(algo, WithLists) else self._on_lists)

    @lazy
    def _on_arrays(self) -> Trainset:
        """A user's subclass may hold more than ratings, so it stays as it is."""
        if type(self.trainset) is Trainset:
            return ArrayTrainset(read_trainset(self.trainset))
        return self.trainset

    @lazy
    def _on_lists(self) -> Trainset:
        trainset = copy.copy(self.trainset)
        _ = trainset.ur, trainset.ir
        return trainset

    @lazy
    def _on_both(self) -> Trainset:
        if type(self._on_arrays) is ArrayTrainset:
            ratings = read_trainset(self._on_arrays)
            # Arrays have merged any repeats, which Surprise's algorithms must still see.
            if ratings.by_user.n_entries == self.trainset.n_ratings:
                return _WithBuiltLists(ratings, self._on_lists)
        return self._on_lists


class _WithBuiltLists(ArrayTrainset):
    """Until `ur` or `ir` is read, models take its arrays, and so share what is built from them."""

    def __init__(self, ratings: Ratings, on_lists: Trainset) -> None:
        super().__init__(ratings)
        self._on_lists = on_lists

    @lazy
    def ur(self) -> Any:
        return self._on_lists.ur

    @lazy
    def ir(self) -> Any:
        return self._on_lists.ir


def unwrapped(algo: AlgoBase) -> AlgoBase:
    """The algorithm that makes the estimates."""
    return unwrapped(algo.algo) if isinstance(algo, WithLists) else algo
