"""One orientation for all kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ..runtime.arrays import Floats
from ._csr import CSR
from .baselines import Baselines
from .ratings import Ratings

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Side:
    """Rows of ratings: the trainset's users, its items, or the histories of new users."""

    ratings: CSR
    biases: Callable[[], Floats]
    is_history: bool = False


@dataclass(frozen=True, eq=False)
class OrientedRatings:
    """Ratings seen from the compared side, x. The other side is y.

    `baselines` is a function because few models need them.
    """

    ratings: Ratings
    user_based: bool
    baselines: Callable[[], Baselines]

    def switch(self, of_users: _T, of_items: _T) -> tuple[_T, _T]:
        """Turns a (users, items) pair into an (x, y) pair, and back."""
        return (of_users, of_items) if self.user_based else (of_items, of_users)

    @property
    def x(self) -> CSR:
        return self.ratings.by_user if self.user_based else self.ratings.by_item

    @property
    def y(self) -> CSR:
        return self.ratings.by_item if self.user_based else self.ratings.by_user

    @property
    def x_side(self) -> Side:
        return Side(self.x, partial(self._biases, self.user_based))

    @property
    def y_side(self) -> Side:
        return Side(self.y, partial(self._biases, not self.user_based))

    def history_side(self, histories: CSR) -> Side:
        return Side(histories, lambda: self.baselines().of_newcomers(histories), is_history=True)

    def flipped(self) -> "OrientedRatings":
        return OrientedRatings(self.ratings, not self.user_based, self.baselines)

    def _biases(self, of_users: bool) -> Floats:
        return self.baselines().users if of_users else self.baselines().items
