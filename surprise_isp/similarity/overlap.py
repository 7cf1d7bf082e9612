"""Measures of who rated what, alone or times the agreement of the ratings."""

from dataclasses import replace

import numpy as np

from ..data._csr import CSR
from ..data.oriented import Side
from ..runtime.lazy import lazy
from ._kernel import Groups, Kernel, RowCache
from ._min_overlap import MinOverlapKernel
from ._sums import CountKernel, DifferenceKernel, Formula, ProductKernel
from .co_rating import CoRating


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
        rows = queries.ratings
        singles = np.flatnonzero(rows.sizes == 1)
        if 4 * len(singles) < rows.n_rows:
            return super()._kernel(queries)
        keys = np.arange(rows.n_rows) + rows.n_columns
        keys[singles] = rows.indices[rows.indptr[singles]]
        distinct, group_of = np.unique(keys, return_inverse=True)
        groups = Groups(group_of.astype(np.int32), len(distinct))
        kernel = self.traversal(CountKernel, replace(queries, ratings=rows.take(groups.firsts)))
        kernel.set_queries(groups)
        return kernel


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
