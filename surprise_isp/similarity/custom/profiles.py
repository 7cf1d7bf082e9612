"""What a user's measure knows about each of the two that it compares."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data._csr import CSR
from ...data.ids import IdMap
from ...runtime.arrays import Floats, Positions
from ...runtime.lazy import lazy
from ..levels import level_counts

# Bounds the memory of a function that makes a new table at each call.
_MOST_TABLES = 8


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    view = values.view()
    view.flags.writeable = False
    return view


class Profiles:
    """One row for each of `ratings`. In place of `ids` may stand the reason that there are none."""

    def __init__(self, ratings: CSR, levels: Callable[[], Floats], ids: IdMap | str) -> None:
        self._ratings, self._levels, self._given_ids = ratings, levels, ids
        self._tables: tuple[tuple[Any, NDArray[Any]], ...] = ()

    @lazy
    def counts(self) -> Floats:
        return read_only(self._ratings.sizes.astype(np.float64))

    @lazy
    def means(self) -> Floats:
        return read_only(self._ratings.means)

    @lazy
    def stds(self) -> Floats:
        return read_only(self._ratings.stds)

    @lazy
    def histograms(self) -> Floats:
        counts = level_counts(self._ratings, self._levels())
        return read_only(counts / np.maximum(self.counts, 1)[:, None])

    @property
    def _ids(self) -> IdMap:
        if isinstance(self._given_ids, str):
            raise ValueError(self._given_ids)
        return self._given_ids

    @lazy
    def inner_ids(self) -> Positions:
        return read_only(np.arange(len(self._ids)))

    @lazy
    def raw_ids(self) -> NDArray[Any]:
        raw = self._ids.raw
        are_integers = all(
            isinstance(each, int | np.integer) and abs(int(each)) < 2**63 for each in raw
        )
        return read_only(np.fromiter(raw, np.int64 if are_integers else object, len(raw)))

    def looked_up(self, table: Any) -> NDArray[Any]:
        for known, values in self._tables:
            if known is table:
                return values
        ids, keys = self._ids, table.index if hasattr(table, "loc") else table
        if not hasattr(table, "keys"):
            raise TypeError(
                f"lookup takes a dict, or a pandas Series or DataFrame, by raw {ids.kind} id; "
                f"got a {type(table).__name__}."
            )
        try:
            rows = table.loc[ids.raw] if hasattr(table, "loc") else [table[raw] for raw in ids.raw]
        except KeyError:
            missing = [raw for raw in ids.raw if raw not in keys]
            raise ValueError(
                f"The table lacks {len(missing):,} of the trainset's {len(ids):,} {ids.kind}s, "
                f"such as {missing[0]!r}. Its keys are like {next(iter(keys), None)!r}."
            ) from None
        if len(rows) != len(ids):
            raise ValueError(f"The table has several rows for one {ids.kind} id.")
        values = read_only(np.array(rows))
        self._tables = ((table, values), *self._tables[: _MOST_TABLES - 1])
        return values


class Profile:
    """The `a` or the `b` of a measure that is written as a function.

    `a` is the one user or item that is predicted for, so each attribute is a single value. `b` is
    those that it is compared with, so each attribute is an array with one entry for each.
    """

    __slots__ = ("_all", "_rows")

    def __init__(self, profiles: Profiles, rows: int | slice | Positions) -> None:
        self._all, self._rows = profiles, rows

    @property
    def count(self) -> Any:
        """The number of ratings."""
        return self._all.counts[self._rows]

    @property
    def mean(self) -> Any:
        """The mean of all ratings, co-rated or not."""
        return self._all.means[self._rows]

    @property
    def std(self) -> Any:
        """The population standard deviation of all ratings."""
        return self._all.stds[self._rows]

    @property
    def histogram(self) -> Any:
        """The share of the ratings at each rating level, along the last axis."""
        return self._all.histograms[self._rows]

    @property
    def raw_id(self) -> Any:
        """Your own id."""
        return self._all.raw_ids[self._rows]

    @property
    def inner_id(self) -> Any:
        """The trainset's number for it, from 0."""
        return self._all.inner_ids[self._rows]

    def lookup(self, table: Any) -> Any:
        """The entries of a dict, Series or DataFrame by raw id. It is read once for each fit."""
        return self._all.looked_up(table)[self._rows]
