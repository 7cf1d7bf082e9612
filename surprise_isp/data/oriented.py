"""One orientation for all kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ..runtime.arrays import Floats
from ._csr import CSR
from .baselines import Baselines
from .ratings import Ratings

_T = TypeVar("_T")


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

    def flipped(self) -> "OrientedRatings":
        return OrientedRatings(self.ratings, not self.user_based, self.baselines)

    def biases(self, csr: CSR) -> Floats:
        """The biases of `x`, of `y`, or of the histories of new users."""
        baselines = self.baselines()
        if csr is self.ratings.by_item:
            return baselines.items
        return baselines.users if csr is self.ratings.by_user else baselines.of_newcomers(csr)
