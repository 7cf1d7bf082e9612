"""All that the algorithms of a comparison share on one fold."""

import copy
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from surprise import Trainset

from ..data.trainset import ArrayTrainset, read_trainset
from ..runtime.arrays import Flags
from ..runtime.lazy import lazy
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

    @lazy
    def on_arrays(self) -> Trainset:
        """The trainset as our algorithms read it. A user's subclass may hold more, so it stays."""
        if type(self.trainset) is Trainset:
            return ArrayTrainset(read_trainset(self.trainset))
        return self.trainset

    @lazy
    def on_lists(self) -> Trainset:
        """The trainset with the Python lists that Surprise's algorithms read."""
        trainset = copy.copy(self.trainset)
        _ = trainset.ur, trainset.ir
        return trainset
