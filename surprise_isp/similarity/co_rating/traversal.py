"""The base class of measures over co-ratings. A pair without any has similarity 0."""

from functools import partial
from typing import ClassVar

import numpy as np

from ...data._csr import CSR
from ...data.oriented import Side
from ...runtime import checks
from ...runtime.arrays import Floats
from ...runtime.lazy import built_once, lazy
from ...runtime.memory import require_memory
from .._kernel import Groups, Kernel
from ..measure import Measure, Option
from ._sums import Formula, SumsKernel
from ._traversal import CoRatingKernel

_BYTES_PER_RATING = 24
MIN_SUPPORT = {"min_support": Option(1, partial(checks.whole_number, at_least=0))}


class CoRating(Measure):
    """Pairs with fewer than `min_support` co-ratings have similarity 0."""

    OPTIONS: ClassVar = MIN_SUPPORT
    KERNEL: ClassVar[type[CoRatingKernel]]
    FORMULA: ClassVar[int] = Formula.PLAIN

    def _values(self, side: Side) -> CSR:
        """The rows of x, or of new users, with the values that the kernel sums."""
        return side.ratings

    def _factors(self, counts: Floats) -> Floats:
        """What multiplies the similarity of a pair with that many co-ratings."""
        return np.ones_like(counts)

    def _kernel(self, queries: Side) -> Kernel:
        return self.traversal(self.KERNEL, queries)

    def _completed(self, kernel: Kernel) -> Kernel:
        if isinstance(kernel, SumsKernel):
            kernel.take_shortcut(built_once(vars(self), "_shortcut", kernel.find_shortcut))
        return super()._completed(kernel)

    def traversal(self, kind: type[CoRatingKernel], queries: Side) -> CoRatingKernel:
        """A kernel of that kind over this measure's values."""
        return kind(*self._arguments(queries))

    def _arguments(self, queries: Side) -> tuple[CSR, CSR, Groups, Floats, Floats, int]:
        return self._query_ratings(queries), self._y_ratings, *self._of_targets, self.FORMULA

    def _query_ratings(self, queries: Side) -> CSR:
        # Transposing twice sorts each row.
        by_y = self._values(queries).transposed() if queries.is_history else self._y_ratings
        return by_y.transposed()

    @lazy
    def _y_ratings(self) -> CSR:
        size = self.oriented.x.n_entries
        require_memory(_BYTES_PER_RATING * size, f"Indexing {size:,} ratings by co-rating")
        return self._values(self.oriented.x_side).transposed()

    @lazy
    def _of_targets(self) -> tuple[Groups, Floats, Floats]:
        sizes = self.oriented.x.sizes.astype(np.float64)
        factors = np.r_[0, self._factors(np.arange(1, sizes.max() + 1))]
        factors[: self.options.get("min_support", 1)] = 0
        return Groups.singletons(len(sizes)), sizes, factors

    @property
    def _scale(self) -> tuple[float, float]:
        """The middle of the rating scale, and its width."""
        lowest, highest = self.oriented.ratings.span
        if not np.isfinite(highest - lowest):
            raise ValueError(f"This measure needs a finite rating scale, got {(lowest, highest)}.")
        return (lowest + highest) / 2, highest - lowest
