"""What lists are learned from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data._baselines import best_biases
from ..data._csr import CSR, order_by
from ..data.ratings import Ratings
from ..runtime.arrays import Flags, Floats, Ids
from ..runtime.lazy import lazy

# A user with n ratings counts n to this power: heavy users say less with each rating.
_USER_POWER = -0.35
# Biases are drawn to 0 by this many ratings' worth.
BIAS_PENALTY = 5


class Histories(NamedTuple):
    """Users' rows of ratings, and when each was given if that is known."""

    ratings: CSR
    seconds: Floats | None = None

    def take(self, users: Ids) -> "Histories":
        seconds = self.seconds
        if seconds is not None:
            seconds = self.ratings.with_data(seconds).take(users).data
        return Histories(self.ratings.take(users), seconds)

    def only(self, kept: Flags) -> "Histories":
        return Histories(
            self.ratings.only(kept), None if self.seconds is None else self.seconds[kept]
        )


@dataclass(frozen=True, eq=False)
class Interactions:
    """Ratings on inner ids. `unit` is their standard deviation. A row may be empty."""

    histories: Histories
    by_item: CSR
    mean: float
    unit: float
    # Whether the latest ratings mark the present for everyone, so that items can be in fashion.
    has_present: bool = False

    @classmethod
    def of(cls, ratings: Ratings, timed: bool) -> "Interactions":
        if not (timed and ratings.times):
            return cls(Histories(ratings.by_user), ratings.by_item, ratings.mean, ratings.unit)
        seconds = ratings.times.seconds
        undated = np.isnan(seconds)
        if undated.any() and ratings.row_users is not None:
            # Those that were entered after the last dated one, as by an update, are given now.
            rows, _ = order_by(ratings.row_users, ratings.by_user.n_rows)
            appended = rows > rows[~undated].max(initial=-1)
            seconds = np.where(appended, present_of(ratings.by_user, seconds), seconds)
            undated &= ~appended
        # A few dated ratings among many undated ones show no trend.
        has_present = ratings.times.shared_present and undated.mean() < 0.5
        histories = Histories(ratings.by_user, seconds)
        return cls(histories, ratings.by_item, ratings.mean, ratings.unit, bool(has_present))

    def with_histories(self, histories: Histories) -> "Interactions":
        by_item = histories.ratings.transposed()
        return Interactions(histories, by_item, self.mean, self.unit, self.has_present)

    @property
    def by_user(self) -> CSR:
        return self.histories.ratings

    @lazy
    def present(self) -> float:
        assert self.histories.seconds is not None
        return present_of(self.by_user, self.histories.seconds)

    @lazy
    def by_popularity(self) -> Ids:
        """The items from the most rated on; ties go to the one seen first."""
        return np.argsort(-self.by_item.sizes, kind="stable").astype(np.int32)

    @lazy
    def user_weights(self) -> Floats:
        sizes = self.by_user.sizes + 1
        weights: Floats = (sizes / sizes.mean()) ** _USER_POWER
        return weights

    @lazy
    def biases(self) -> tuple[Floats, Floats]:
        """The users' and the items'."""
        sizes = self.by_user.sizes
        users = (self.by_user.means - self.mean) * sizes / (sizes + BIAS_PENALTY)
        items = best_biases(self.by_item, self.mean, users, BIAS_PENALTY)
        return best_biases(self.by_user, self.mean, items, BIAS_PENALTY), items


def winsorised_max(of_users: Floats) -> float:
    """The largest value but for those of a few users: two, or 1% of many, or none of very few."""
    n = len(of_users)
    place = n - 1 - min(n // 10, max(2, n // 100))
    return float(np.partition(of_users, place)[place]) if n else 0.0


def present_of(by_user: CSR, seconds: Floats) -> float:
    """The latest time that several users have reached, so that no single one can move it."""
    latest = np.fmax.reduceat(seconds, by_user.indptr[:-1][by_user.sizes > 0])
    return winsorised_max(latest[~np.isnan(latest)])
