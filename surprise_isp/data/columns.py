"""Ratings as three columns, in the order of their source."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from numpy.typing import NDArray

from ..runtime.arrays import Floats, Ids
from ..runtime.memory import require_memory
from ._csr import group, number_by_appearance
from ._objects import read_rows, write_rows
from .ids import IdMap, RawId
from .ratings import Ratings, Times
from .times import if_varied, to_seconds
from .trainset import ArrayTrainset

Rows = NDArray[Any] | slice

_TRAINSET_BYTES_PER_RATING = 40
_PYTHON_BYTES_PER_ROW = 120


@dataclass(frozen=True, eq=False)
class RatingColumns:
    """`users` and `items` hold positions in `user_ids` and `item_ids`."""

    user_ids: list[RawId]
    item_ids: list[RawId]
    users: Ids
    items: Ids
    ratings: Floats
    # In seconds, and NaN for a rating without one. None if the source has no usable times.
    times: Floats | None = None
    # Why the source's time column could not be read, for whatever needs it.
    time_problem: str = ""
    # The time of every rating, if all have the same one and `times` is therefore None.
    only_time: float = math.nan

    def __len__(self) -> int:
        return len(self.ratings)

    def take(self, rows: Rows) -> "RatingColumns":
        """Those rows, without their times."""
        return RatingColumns(
            self.user_ids, self.item_ids, self.users[rows], self.items[rows], self.ratings[rows]
        )

    def trainset(
        self,
        scale: tuple[float, float],
        rows: NDArray[Any] | None,
        present: Literal["shared", "per user"] | None = None,
    ) -> ArrayTrainset:
        """The trainset that Surprise would build from those rows, or from all.

        It has times only if the rows end at a `present`, which a random fold lacks.
        """
        size = len(self if rows is None else rows)
        require_memory(_TRAINSET_BYTES_PER_RATING * size, f"A trainset of {size:,} ratings")
        if rows is None:
            users, items, ratings = self.users.copy(), self.items.copy(), self.ratings
        else:
            users, items, ratings = self.users[rows], self.items[rows], self.ratings[rows]
        user_ids = IdMap.from_raw("user", renumber(users, self.user_ids))
        item_ids = IdMap.from_raw("item", renumber(items, self.item_ids))
        by_user = group(users, items, ratings, len(user_ids), len(item_ids))
        by_item = group(items, users, ratings, len(item_ids), len(user_ids))
        times = None
        if present and self.times is not None:
            seconds = self.times if rows is None else self.times[rows]
            seconds = group(users, items, seconds, len(user_ids), len(item_ids)).data
            times = Times(seconds, shared_present=present == "shared")
        return ArrayTrainset(Ratings(by_user, by_item, user_ids, item_ids, scale, times, users))

    def python_rows(self, with_timestamps: bool) -> list[tuple[Any, ...]]:
        require_memory(_PYTHON_BYTES_PER_ROW * len(self), f"A list of {len(self):,} ratings")
        columns = self.user_ids, self.item_ids, self.users, self.items, self.ratings
        return write_rows(*columns, with_timestamps, self.times if with_timestamps else None)


class ListedColumns(RatingColumns):
    """The columns of Surprise's rows. Their times are parsed on first use, as few callers ask."""

    def __init__(self, rows: list[tuple[Any, ...]], time_problem: str = "") -> None:
        """`time_problem` says why the rows have no times, if that is known."""
        names = ("user_ids", "item_ids", "users", "items", "ratings")
        vars(self).update(zip(names, read_rows(rows), strict=True))
        self._rows, self._known_problem = rows, time_problem

    @cached_property
    def _parsed(self) -> tuple[Floats | None, str]:
        try:
            times = if_varied(to_seconds([row[3] for row in self._rows]))
        except ValueError as error:
            return None, str(error)
        return times, self._known_problem if times is None else ""

    @property
    def times(self) -> Floats | None:
        return self._parsed[0]

    @property
    def time_problem(self) -> str:
        return self._parsed[1]


def renumber(codes: Ids, raw_ids: list[RawId]) -> list[RawId]:
    """Renumbers the codes in place by first appearance, and returns the ids that they use."""
    return [raw_ids[code] for code in number_by_appearance(codes, len(raw_ids)).tolist()]
