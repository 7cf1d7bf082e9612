"""Measures of who rated what, alone or times the agreement of the ratings."""

import numpy as np

from ...data._csr import CSR, number_by_appearance, order_by
from ...data.oriented import Side
from ...runtime.arrays import Ids, Positions
from ...runtime.lazy import lazy
from .._kernel import Groups, Kernel, RowCache
from ._min_overlap import MinOverlapKernel
from ._sums import CountKernel, DifferenceKernel, Formula, ProductKernel
from .traversal import CoRating


class Counting(CoRating):
    """Counts need neither the ratings nor an order, so the trainset's rows serve as they are."""

    KERNEL = CountKernel

    def _query_ratings(self, queries: Side) -> CSR:
        return queries.ratings

    @lazy
    def _y_ratings(self) -> CSR:
        return self.oriented.y


class MinOverlap(Counting):
    """The number of co-ratings, where that is at least `min_support`."""

    def applied_to(self, rows: RowCache, queries: Side) -> Kernel:
        """Another measure's similarities for those queries, and 0 where this one is 0."""
        return MinOverlapKernel(self._arguments(queries), rows)


class SetOverlap(Counting):
    """It sees only who rated what, so the x's whose single rating is at the same y share a row."""

    def _kernel(self, queries: Side) -> Kernel:
        return self._sharing_rows(queries.ratings, self._y_ratings)

    def kernel_for_nearest(self, k: int) -> Kernel:
        """Those x's also tie as targets, so only the first k of each y can be among the nearest."""
        x, y = self.oriented.x, self._y_ratings
        singles, owners = _singles(x)
        order, starts = order_by(owners, y.n_rows)
        kept = np.ones(x.n_rows, np.bool_)
        kept[singles[order]] = np.arange(len(order)) - starts[owners[order]] < k
        if kept.all():
            return self.kernel
        kernel = self._sharing_rows(x, y.only_columns(kept))
        kernel.take_shortcut(kernel.find_shortcut())
        return kernel

    def _sharing_rows(self, rows: CSR, y: CSR) -> CountKernel:
        singles, owners = _singles(rows)
        if 4 * len(singles) < rows.n_rows:
            return CountKernel(rows, y, *self._of_targets, self.FORMULA)
        keys = np.arange(rows.n_rows, dtype=np.int32) + np.int32(y.n_rows)
        keys[singles] = owners
        groups = Groups(keys, len(number_by_appearance(keys, y.n_rows + rows.n_rows)))
        kernel = CountKernel(rows.take(groups.firsts), y, *self._of_targets, self.FORMULA)
        kernel.set_queries(groups)
        return kernel


def _singles(rows: CSR) -> tuple[Positions, Ids]:
    """The rows with one entry, and its column."""
    singles = np.flatnonzero(rows.sizes == 1)
    return singles, rows.indices[rows.indptr[singles]]


class Jaccard(SetOverlap):
    """c / (n_a + n_b - c), for c co-ratings."""

    FORMULA = Formula.JACCARD


class RelevantJaccard(SetOverlap):
    """1 / (1 + 1/c + (n_a - c) / (1 + n_a - c) + 1 / (1 + n_b - c)). Asymmetric."""

    FORMULA = Formula.RELEVANT_JACCARD


class OverlapCosine(SetOverlap):
    """c / sqrt(n_a n_b): the cosine between who-rated-what vectors."""

    FORMULA = Formula.OVERLAP_COSINE


class MSD(CoRating):
    """Surprise's: 1 / (1 + the mean squared difference)."""

    SURPRISE_RULES = True
    KERNEL = DifferenceKernel


class JMSD(CoRating):
    """Jaccard times (1 - the mean squared difference over the squared width of the scale)."""

    FORMULA = Formula.JACCARD

    def _kernel(self, queries: Side) -> Kernel:
        kernel = DifferenceKernel(*self._arguments(queries))
        kernel.scale_width = self._scale[1]
        return kernel


class RJMSD(JMSD):
    """JMSD with the relevant Jaccard. Asymmetric."""

    FORMULA = Formula.RELEVANT_JACCARD


class TMJ(CoRating):
    """Jaccard times the triangle similarity 1 - |a - b| / (|a| + |b|), over the co-ratings."""

    KERNEL = ProductKernel
    FORMULA = Formula.TRIANGLE
