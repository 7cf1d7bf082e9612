"""Ratings as three columns, in the order of their source."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ..runtime.arrays import Floats, Ids
from ..runtime.memory import require_memory
from ._lists import group, number_by_appearance
from ._objects import write_rows
from .ids import IdMap, RawId
from .ratings import Ratings
from .trainset import ArrayTrainset

Rows = NDArray[Any] | slice

_TRAINSET_BYTES_PER_RATING = 40
_PYTHON_BYTES_PER_ROW = 120


@dataclass(frozen=True, eq=False)
class Table:
    """`users` and `items` hold positions in `user_ids` and `item_ids`."""

    user_ids: list[RawId]
    item_ids: list[RawId]
    users: Ids
    items: Ids
    ratings: Floats
    # An Arrow column, as the source had it.
    timestamps: Any = None

    def __len__(self) -> int:
        return len(self.ratings)

    def take(self, rows: Rows) -> "Table":
        """Those rows, without their timestamps."""
        return Table(
            self.user_ids, self.item_ids, self.users[rows], self.items[rows], self.ratings[rows]
        )

    def trainset(self, scale: tuple[float, float], rows: NDArray[Any] | None) -> ArrayTrainset:
        """The trainset that Surprise would build from those rows, or from all."""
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
        return ArrayTrainset(Ratings(by_user, by_item, user_ids, item_ids, scale))

    def python_rows(self, with_timestamps: bool) -> list[tuple[Any, ...]]:
        require_memory(_PYTHON_BYTES_PER_ROW * len(self), f"A list of {len(self):,} ratings")
        timestamps = None
        if with_timestamps:
            timestamps = (
                [None] * len(self) if self.timestamps is None else self.timestamps.to_pylist()
            )
        return write_rows(
            self.user_ids, self.item_ids, self.users, self.items, self.ratings, timestamps
        )


def renumber(codes: Ids, raw_ids: list[RawId]) -> list[RawId]:
    """Renumbers the codes in place by first appearance, and returns the ids that they use."""
    return [raw_ids[code] for code in number_by_appearance(codes, len(raw_ids)).tolist()]
