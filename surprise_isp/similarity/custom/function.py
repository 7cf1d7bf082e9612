"""A measure that the user writes as a NumPy function."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ...data.ids import IdMap
from ...data.oriented import OrientedRatings, Side
from ...runtime.arrays import Floats, Positions
from ...runtime.lazy import lazy
from .._kernel import Kernel
from ..co_rating._sums import CountKernel, DifferenceKernel, PearsonKernel, ProductKernel
from ..co_rating._traversal import CoRatingKernel
from ..co_rating.correlation import Cosine
from ..co_rating.overlap import Jaccard
from ..co_rating.traversal import CoRating
from ..levels import rating_levels
from ..measure import Measure
from ._function import FunctionKernel
from .profiles import Profile, Profiles, read_only
from .signature import CENTERS, TERMS, Signature

# What each kernel sums after the count, in its order.
_LAYOUTS: dict[type[CoRatingKernel], tuple[str, ...]] = {
    DifferenceKernel: ("dd",),
    ProductKernel: ("xx", "xy", "yy"),
    PearsonKernel: ("x", "xx", "y", "xy", "yy"),
}
_EVERYONE = slice(None)


def _kernels_for(terms: set[str]) -> list[type[CoRatingKernel]]:
    """The cheapest ones that have those sums between them."""
    kinds: list[type[CoRatingKernel]] = [DifferenceKernel] if "dd" in terms else []
    if terms - {"dd"}:
        kinds.append(PearsonKernel if terms & {"x", "y"} else ProductKernel)
    return kinds


@dataclass(frozen=True, eq=False)
class Caller:
    """Calls the function for one query, and says what is wrong with its answer."""

    function: Callable[..., Any]
    signature: Signature
    # The arguments that are the same for every query.
    constants: dict[str, Any]
    queries: Profiles
    targets: Profiles
    ids: IdMap
    is_history: bool

    def similarities(
        self, query: int, targets: Positions | None, n: int, arguments: dict[str, Any]
    ) -> Floats:
        """For the n `targets`, or for all if that is None. `arguments` holds their sums."""
        if "a" in self.signature.inputs:
            arguments["a"] = Profile(self.queries, query)
        if "b" in self.signature.inputs:
            arguments["b"] = Profile(self.targets, _EVERYONE if targets is None else targets)
        try:
            # np.where computes the branch that it drops too. A NaN that remains is refused.
            with np.errstate(all="ignore"):
                found = self.function(**arguments, **self.constants)
        except StopIteration as error:
            # It would silently end whichever loop of the caller it reached.
            raise RuntimeError(f"{self._subject(query)} raised StopIteration.") from error
        except Exception as error:
            if sys.version_info >= (3, 11):
                error.add_note(f"{self._subject(query)} raised this.")
            raise
        if type(found) is np.ndarray and found.dtype == np.float64 and found.shape == (n,):
            return found
        return self._converted(found, query, n)

    def _converted(self, found: Any, query: int, n: int) -> Floats:
        values = np.ma.filled(found, 0) if np.ma.isMaskedArray(found) else np.asarray(found)
        if values.dtype.kind not in "biuf":
            what = f"an array of {values.dtype}" if values.ndim else repr(found)
            raise TypeError(f"{self._subject(query)} returned {what}, and not real numbers.")
        if values.shape != (n,):
            raise ValueError(
                f"{self._subject(query)} returned shape {values.shape}. It must return shape "
                f"{(n,)}: one similarity for each {self.ids.kind} that it was given."
            )
        return np.array(values, np.float64)

    def bad_value(self, query: int, target: int, value: float) -> ValueError:
        return ValueError(
            f"{self._subject(query)} returned {value} for {self.ids.kind} "
            f"{self.ids.raw[target]!r}. Similarities must be finite and within +-1e200. Where a "
            "denominator can be 0, return np.where(denominator > 0, quotient, 0)."
        )

    def _subject(self, query: int) -> str:
        who = "a history" if self.is_history else f"{self.ids.kind} {self.ids.raw[query]!r}"
        return f"The measure {self.signature.name}, comparing {who},"


class FunctionMeasure(Measure):
    """Without `has_ids`, the function was meant for the other side, and may not read ids."""

    def __init__(
        self,
        oriented: OrientedRatings,
        options: dict[str, Any],
        function: Callable[..., Any],
        has_ids: bool,
    ) -> None:
        self._function, self._signature, self._has_ids = function, Signature.of(function), has_ids
        super().__init__(oriented, options, self._signature.name)
        self._ids = oriented.switch(oriented.ratings.users, oriented.ratings.items)[0]
        self._levels = cache(partial(rating_levels, oriented.ratings))

    def _kernel(self, queries: Side) -> Kernel:
        profiles = self._targets
        if queries.is_history:
            reason = f"The measure {self.name} reads the user's id, and a history has none."
            profiles = Profiles(queries.ratings, self._levels, reason)
        caller = Caller(
            self._function,
            self._signature,
            self._constants,
            profiles,
            self._targets,
            self._ids,
            queries.is_history,
        )
        parts, columns = self._sums(queries)
        shape = queries.ratings.n_rows, self.oriented.x.n_rows
        min_support = min(self.options["min_support"], 2**31) if parts else 0
        return FunctionKernel(caller, shape, parts, columns, min_support)

    @lazy
    def _targets(self) -> Profiles:
        reason = (
            f"The measure {self.name} reads ids, and was not fitted to compare {self._ids.kind}s. "
            "Name a measure for them with measure=."
        )
        return Profiles(self.oriented.x, self._levels, self._ids if self._has_ids else reason)

    @lazy
    def _constants(self) -> dict[str, Any]:
        known: dict[str, Callable[[], Any]] = {
            "scale": lambda: self.oriented.ratings.span,
            "levels": lambda: read_only(self._levels()),
            "n_y": lambda: self.oriented.y.n_rows,
        }
        inputs = {name: known[name]() for name in self._signature.inputs if name in known}
        return inputs | {key: self.options[key] for key in self._signature.options}

    def _sums(self, queries: Side) -> tuple[list[CoRatingKernel], dict[str, tuple[int, int]]]:
        """The kernels that add up the wanted sums, and where each sum is found among them."""
        wanted = self._signature.inputs
        parts: list[CoRatingKernel] = []
        columns = {"count": (0, 0)} if "count" in wanted else {}
        for prefix, source in self._sources.items():
            for kind in _kernels_for({term for term in TERMS if f"{prefix}_{term}" in wanted}):
                for place, term in enumerate(_LAYOUTS[kind], 1):
                    if f"{prefix}_{term}" in wanted:
                        columns[f"{prefix}_{term}"] = len(parts), place
                parts.append(source.traversal(kind, queries))
        if columns and not parts:
            parts.append(Jaccard(self.oriented, {}).traversal(CountKernel, queries))
        return parts, columns

    @lazy
    def _sources(self) -> dict[str, CoRating]:
        """The measures that hold the ratings as they are, and centred."""
        sources: dict[str, CoRating] = {"sum": Cosine(self.oriented, {})}
        if self._signature.is_centered:
            kind = CENTERS[self.options["center"]]
            defaults = {key: option.default for key, option in kind.OPTIONS.items()}
            sources["centered"] = kind(self.oriented, defaults)
        return sources
