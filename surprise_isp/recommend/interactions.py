"""What lists are learned from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data._baselines import best_biases
from ..data._csr import CSR, order_by
from ..data.ratings import Ratings
from ..runtime.arrays import Flags, Floats, Ids, Positions
from ..runtime.lazy import lazy

# A user with n ratings counts n to this power: heavy users say less with each rating.
_USER_POWER = -0.35
# Biases are drawn to 0 by this many ratings' worth.
BIAS_PENALTY = 5
_MOST_IN_SEQUENCES = 10_000_000
_USUAL_HEAD, _LARGEST_HEAD = 2000, 4000
# The head grows past its usual size until it holds this share of the ratings, but only by items
# that have enough ratings to learn from.
_WANTED_SHARE, _ENOUGH_RATINGS = 0.75, 20
# Nor does it grow so far that lists for all users would read more weights than this.
_MOST_VOTES = 4 * 10**10


class Histories(NamedTuple):
    """Users' rows of ratings, and when each was given if that is known."""

    ratings: CSR
    seconds: Floats | None = None

    def take(self, users: Ids) -> "Histories":
        seconds = self.seconds
        if seconds is not None:
            seconds = self.ratings.with_data(seconds).take(users).data
        return Histories(self.ratings.take(users), seconds)

    def order_of_time(self) -> Positions:
        """The entries user by user, each user's from the earliest on. Ties keep their order."""
        assert self.seconds is not None
        rows, seconds = self.ratings, np.nan_to_num(self.seconds, nan=-np.inf)
        by_time = np.argsort(seconds, kind="stable")
        owners = rows.per_entry(np.arange(rows.n_rows, dtype=np.int32))
        order: Positions = by_time[order_by(owners[by_time], rows.n_rows)[0]]
        return order

    def sample(self, most_ratings: int) -> "Histories":
        """Those of a seeded sample of the users, if all have more ratings than that."""
        share = most_ratings / max(1, self.ratings.n_entries)
        users = np.flatnonzero(np.random.default_rng(1).random(self.ratings.n_rows) < share)
        return self.take(users.astype(np.int32)) if share < 1 and len(users) else self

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
    has_small_head: bool = False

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
        # Nor do times that start at the same value for most users, which are places in a sequence.
        firsts = np.fmin.reduceat(seconds, ratings.by_user.indptr[:-1])
        if len(firsts) >= 10 and np.mean(firsts == np.fmin.reduce(firsts)) > 0.9:
            has_present = False
        histories = Histories(ratings.by_user, seconds)
        return cls(histories, ratings.by_item, ratings.mean, ratings.unit, bool(has_present))

    def for_trial(self, histories: Histories) -> "Interactions":
        """For training the ranker. Without times, half the head teaches it as well, and sooner."""
        by_item = histories.ratings.transposed()
        return Interactions(
            histories, by_item, self.mean, self.unit, self.has_present, not self.is_timed
        )

    @property
    def by_user(self) -> CSR:
        return self.histories.ratings

    @property
    def n_items(self) -> int:
        return self.by_item.n_rows

    @property
    def is_timed(self) -> bool:
        return self.histories.seconds is not None

    @lazy
    def is_rated(self) -> bool:
        """Whether the ratings differ, and so say more than who picked what."""
        values = self.by_user.data
        return bool(len(values) and values.min() < values.max())

    @lazy
    def sequences(self) -> CSR:
        """Each user's items in order of time, or those of a sample of many users."""
        histories = self.histories.sample(_MOST_IN_SEQUENCES)
        rows = histories.ratings
        return CSR(rows.indptr, rows.indices[histories.order_of_time()], rows.data, rows.n_columns)

    @lazy
    def head(self) -> Ids:
        """The most rated items, which get dense links."""
        counts = self.by_item.sizes[self.by_popularity]
        covering = np.searchsorted(counts.cumsum(), _WANTED_SHARE * counts.sum())
        usual, largest = (
            (_USUAL_HEAD // 2, _USUAL_HEAD) if self.has_small_head else (_USUAL_HEAD, _LARGEST_HEAD)
        )
        affordable = min(largest, _MOST_VOTES // max(1, self.by_item.n_entries))
        grown = min(int(covering), int(np.count_nonzero(counts >= _ENOUGH_RATINGS)), affordable)
        return self.by_popularity[: min(max(usual, grown), np.count_nonzero(counts >= 2))]

    @property
    def head_share(self) -> float:
        return float(self.by_item.sizes[self.head].sum() / self.by_item.n_entries)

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
