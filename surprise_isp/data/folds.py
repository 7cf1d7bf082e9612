"""Splitters that build their folds from arrays: at random, and by time."""

import numbers
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from surprise import Dataset, model_selection
from surprise.utils import get_rng

from ..runtime import checks
from ..runtime.arrays import Floats, Ids
from ..runtime.threads import run_together
from ._csr import permutation
from .columns import RatingColumns, threads_for
from .dataset import columns_of, has_guessed_scale
from .trainset import ArrayTrainset

Split = tuple[ArrayTrainset, list[tuple[Any, ...]]]


class KFold(model_selection.KFold):
    """Gives the same folds and inner ids as `surprise.model_selection.KFold` for the same seed.

    Args:
        n_splits: The number of folds.
        random_state: A seed, a NumPy `RandomState`, or None for NumPy's global one.
        shuffle: Whether to shuffle the ratings first.
    """

    def split(self, data: Dataset) -> Iterator[Split]:
        """Yields an `ArrayTrainset` and a list of (user, item, rating) for each fold."""
        table = columns_of(data)
        n_splits = checks.whole_number("n_splits", self.n_splits, 2)
        if n_splits > len(table):
            raise ValueError(f"Cannot make {self.n_splits} folds of {len(table)} ratings.")
        n = len(table)
        order = permutation(n, get_rng(self.random_state)) if self.shuffle else np.arange(n)
        stop = 0
        for held_out in np.array_split(order, n_splits):
            start, stop = stop, stop + len(held_out)
            training = np.r_[order[:start], order[stop:]] if start else order[stop:]
            yield _split(table, data, training, held_out)


class TimeSplit:
    """Trains on the past and tests on the future, as a `cv` for Surprise or for `compare`.

    Ratings with equal times stay on one side of a cut, so sizes are as near as the times allow.
    A rating without a time counts as the oldest, and is never tested.

    Args:
        test_size: The latest share of the ratings to test on or, as an int, their number.
        n_splits: Cuts those into windows. Each is tested after training on all before it.
        per_user: Holds out each user's own latest ratings, but never their first. One user's
            training ratings may then be later than another's test ratings.
    """

    @checks.known_keywords
    def __init__(self, test_size: float = 0.2, n_splits: int = 1, per_user: bool = False) -> None:
        self.test_size: float
        if isinstance(test_size, numbers.Integral):
            self.test_size = checks.whole_number("test_size", test_size, 1)
        else:
            allowed = "between 0 and 1, or an int"
            self.test_size = checks.real_number("test_size", test_size, allowed, _is_share)
        self.n_splits = checks.whole_number("n_splits", n_splits, 1)
        self.per_user = checks.flag("per_user", per_user)

    def __repr__(self) -> str:
        return f"TimeSplit({self.test_size}, n_splits={self.n_splits}, per_user={self.per_user})"

    def get_n_folds(self) -> int:
        """The number of windows."""
        return self.n_splits

    def split(self, data: Dataset) -> Iterator[Split]:
        """Yields an `ArrayTrainset` and a list of (user, item, rating) for each window."""
        table = columns_of(data)
        times = _required_times(table)
        if not self.per_user and self.test_size >= len(table):
            raise ValueError(f"Cannot test on {self.test_size:,} of {len(table):,} ratings.")
        windows = self._windows(times, table.users if self.per_user else None)
        if (n_filled := len(np.unique(windows[windows >= 0]))) < self.n_splits:
            raise ValueError(
                f"{self!r} leaves {self.n_splits - n_filled} of its test windows empty: "
                f"{'each user has' if self.per_user else 'there are'} too few ratings with "
                "different times. Use a larger test_size or fewer splits."
            )
        present: Literal["shared", "per user"] = "per user" if self.per_user else "shared"
        for window in range(self.n_splits):
            past, held_out = np.flatnonzero(windows < window), np.flatnonzero(windows == window)
            yield _split(table, data, past, held_out, present)

    def _windows(self, times: Floats, users: Ids | None) -> Ids:
        """Each rating's test window, or -1. A run of equal times goes where its middle falls."""
        times = np.where(np.isnan(times), -np.inf, times)
        order = np.argsort(times)
        starts_user = np.arange(len(times)) == 0
        if users is not None:
            order = order[np.argsort(users[order], kind="stable")]
            starts_user = np.diff(users[order], prepend=-1) != 0
        times = times[order]
        runs = np.flatnonzero(starts_user | np.r_[True, times[1:] != times[:-1]])
        lengths = np.diff(runs, append=len(times))

        bounds = np.r_[np.flatnonzero(starts_user), len(times)]
        owners = np.cumsum(starts_user[runs]) - 1
        n_held = self.test_size * (np.diff(bounds)[owners] if self.test_size < 1 else 1)
        past_cut = runs + lengths / 2 - (bounds[owners + 1] - n_held)
        tested = (past_cut >= 0) & ~starts_user[runs]
        windows = np.empty(len(times), np.int32)
        windows[order] = np.where(tested, past_cut * self.n_splits // n_held, -1).repeat(lengths)
        return windows


def _is_share(value: float) -> bool:
    return 0 < value < 1


def _required_times(table: RatingColumns) -> Floats:
    if table.time_problem:
        raise ValueError(f"Cannot split by time. {table.time_problem}")
    if table.times is None:
        raise ValueError(
            "Cannot split by time: the ratings have no times, or all have the same one. Name the "
            "column with load_ratings(timestamp=...) or --timestamp-column, or use "
            "make_ratings(times=True)."
        )
    return table.times


def _split(
    table: RatingColumns,
    data: Dataset,
    training: NDArray[Any],
    held_out: NDArray[Any],
    present: Literal["shared", "per user"] | None = None,
) -> Split:
    n_threads = threads_for(len(table))

    def make_trainset() -> ArrayTrainset:
        scale, is_guessed = data.reader.rating_scale, has_guessed_scale(data)
        trainset = table.trainset(scale, training, present, n_threads, is_guessed)
        trainset.ratings.users.expect(table.user_ids)
        trainset.ratings.items.expect(table.item_ids)
        return trainset

    # The testset keeps Python busy, and the trainset hardly needs it.
    tasks: list[Callable[[], Any]] = [
        make_trainset,
        lambda: table.take(held_out).python_rows(with_timestamps=False),
    ]
    trainset, testset = run_together(tasks, n_threads)
    return trainset, testset
