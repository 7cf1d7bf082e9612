"""The raw ids of users or of items, and their inner numbers."""

from collections.abc import Callable, Hashable, Iterable
from itertools import filterfalse
from typing import Any

import numpy as np

from ..runtime.arrays import Ids
from ..runtime.checks import warn
from ..runtime.lazy import lazy
from ._objects import inner_ids

RawId = Hashable

_INTEGERS = (int, np.integer)


def as_list(name: str, values: Iterable[Any]) -> list[Any]:
    """A list of plain Python values from any sequence, array or column."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence of ids, got the single value {values!r}.")
    if len(getattr(values, "shape", ())) > 1 or hasattr(values, "columns"):
        raise TypeError(
            f"{name} must be a sequence of ids, got a {type(values).__name__} with columns. "
            "Pass the one column that holds the ids."
        )
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return values if type(values) is list else list(values)


def checked_inner_id(candidate: Any, count: int) -> int:
    """-1 unless it is an inner id. Surprise passes an unknown id as a string."""
    return int(candidate) if isinstance(candidate, _INTEGERS) and 0 <= candidate < count else -1


def _twin(raw: RawId) -> RawId:
    """The integer that the text spells, or the text of a whole number; or None."""
    if isinstance(raw, str):
        return int(raw) if raw.removeprefix("-").isdecimal() and len(raw) < 100 else None
    return str(int(raw)) if isinstance(raw, int | float | np.integer) and raw % 1 == 0 else None


class IdMap:
    """Raw ids are matched as Surprise matches them: "196" and 196 are different ids."""

    # Ids of the data set that a fold left out of its trainset. They are unknown, but no mistake.
    cold: frozenset[RawId] = frozenset()

    def __init__(self, kind: str, inner_of: dict[RawId, int]) -> None:
        self.kind = kind
        self.inner_of = inner_of

    @classmethod
    def from_raw(cls, kind: str, raw_ids: list[RawId]) -> "IdMap":
        ids = cls(kind, dict(zip(raw_ids, range(len(raw_ids)), strict=True)))
        vars(ids)["raw"] = raw_ids
        return ids

    def extended(self, arrivals: list[RawId]) -> "IdMap":
        ids = IdMap(self.kind, self.inner_of.copy())
        ids.inner_of.update(zip(arrivals, range(len(self), len(self) + len(arrivals)), strict=True))
        vars(ids)["raw"] = self.raw + arrivals
        return ids

    def in_own_type(self, raw: RawId) -> RawId:
        """Text for an integer if our ids are text, and the reverse. Files hold only text."""
        if not isinstance(raw, Hashable):
            raise TypeError(f"Expected one {self.kind} id, got {raw!r}.")
        if raw in self.inner_of or isinstance(raw, str) == isinstance(self.raw[0], str):
            return raw
        twin = _twin(raw)
        return raw if twin is None else twin

    def expect(self, raw_ids: list[RawId]) -> None:
        """Notes that any of these ids may be asked about, even if it is unknown."""
        self.cold = frozenset(filterfalse(self.inner_of.__contains__, raw_ids))

    def __len__(self) -> int:
        return len(self.inner_of)

    @lazy
    def raw(self) -> list[RawId]:
        """Raw ids by inner id."""
        return sorted(self.inner_of, key=self.inner_of.__getitem__)

    def inner(self, raw_ids: list[RawId]) -> Ids:
        """-1 stands for an unknown id."""
        return inner_ids(self.inner_of, raw_ids)

    def find(self, raw: RawId) -> int:
        """-1 for an unknown id, with a warning if it exists as another type."""
        if not isinstance(raw, Hashable):
            raise TypeError(f"Expected one {self.kind} id, got a {type(raw).__name__}.")
        if raw not in self.inner_of and (hint := self.type_hint([raw])):
            warn(hint.strip())
        return self.inner_of.get(raw, -1)

    def require(self, raw: RawId) -> int:
        if raw not in self.inner_of:
            raise ValueError(f"The {self.kind} {raw!r} is not in the model.{self.type_hint([raw])}")
        return self.inner_of[raw]

    def take(self, inner: Ids) -> list[RawId]:
        return list(map(self.raw.__getitem__, inner.tolist()))

    def mostly_unknown(self, inner: Ids, raw_at: Callable[[int], RawId]) -> str:
        """A sentence on a batch most of whose ids, cold ones aside, are unknown; or nothing."""
        n_known = np.count_nonzero(inner >= 0)
        if 2 * n_known >= len(inner):
            return ""
        unknown = map(raw_at, np.flatnonzero(inner < 0).tolist())
        strange = list(filterfalse(self.cold.__contains__, unknown))
        if len(strange) <= n_known:
            return ""
        return (
            f"{len(strange):,} of {len(inner):,} {self.kind} ids are not in the trainset, such "
            f"as {strange[0]!r}.{self.type_hint(strange[:100])} "
        )

    def type_hint(self, unknown: Iterable[RawId]) -> str:
        """A sentence on the first unknown id that exists as another type, or nothing."""
        for raw in filterfalse(self.cold.__contains__, unknown):
            twin = _twin(raw)
            if twin is not None and (twin in self.inner_of or twin in self.cold):
                return (
                    f" The {self.kind} {raw!r} is unknown, but {twin!r} exists: "
                    f"pass {self.kind} ids as {type(twin).__name__}."
                )
        return ""
