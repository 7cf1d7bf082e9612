"""A training set as the kernels see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._lists import Lists
from .ids import IdMap

# Products of four ratings must stay finite.
LARGEST_RATING = 1e50
# A rating is above a mean only by more than this, so that rounding noise makes no likes.
ABOVE_MARGIN = 1e-9


@dataclass(frozen=True, eq=False)
class Ratings:
    """Each rating twice: in its user's list and in its item's, both in the order of entry."""

    by_user: Lists
    by_item: Lists
    users: IdMap
    items: IdMap
    scale: tuple[float, float]

    @cached_property
    def mean(self) -> float:
        return float(np.mean(self.by_user.value))


def check_ratings(lists: Lists, users: IdMap, items: IdMap, scale: tuple[float, float]) -> None:
    """Refuses ratings, listed by user, that would make every estimate wrong."""
    if lists.n_entries == 0:
        raise ValueError("The trainset is empty; at least one rating is needed.")
    lowest, highest = lists.value.min(), lists.value.max()
    if not -LARGEST_RATING <= lowest <= highest <= LARGEST_RATING:
        bad = np.flatnonzero(~(np.abs(lists.value) <= LARGEST_RATING))
        user = int(np.searchsorted(lists.offsets, bad[0], side="right")) - 1
        raise ValueError(
            f"Ratings must be finite numbers within +-{LARGEST_RATING:g}, but user "
            f"{users.raw[user]!r} rates item {items.raw[lists.index[bad[0]]]!r} as "
            f"{lists.value[bad[0]]} ({len(bad)} such ratings in all)."
        )
    if not scale[0] <= lowest <= highest <= scale[1]:
        raise ValueError(
            f"Ratings run from {lowest:g} to {highest:g}, outside the rating scale "
            f"({scale[0]:g}, {scale[1]:g}) that estimates are clipped to. Give the real scale, "
            f"such as Reader(rating_scale=({min(lowest, scale[0]):g}, {max(highest, scale[1]):g}))."
        )
