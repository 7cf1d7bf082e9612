"""Measures that sum a hand-made function of each pair of co-ratings."""

from typing import ClassVar

import numpy as np

from ...data._csr import CSR
from ...data.oriented import Side
from ...runtime.arrays import Floats
from ...runtime.lazy import lazy
from .._kernel import Kernel
from ._heuristics import NhsmKernel, OsKernel, PipKernel, TermKernel
from .traversal import CoRating


def moments(csr: CSR) -> Floats:
    return np.column_stack([csr.means, csr.stds])


class Heuristic(CoRating):
    TERMS: ClassVar[type[TermKernel]]

    def _kernel(self, queries: Side) -> Kernel:
        both = moments(queries.ratings), moments(self.oriented.x)
        arguments = self._arguments(queries)
        return self.TERMS(arguments, self._distinct, self.oriented.y.means, both, self._scale)

    def _query_ratings(self, queries: Side) -> CSR:
        return queries.ratings.transposed().transposed()

    @lazy
    def _distinct(self) -> Floats:
        return np.unique(self.oriented.x.data)

    def _values(self, side: Side) -> CSR:
        csr = side.ratings
        return csr.with_data(self._distinct.searchsorted(csr.data).astype(np.float64))


class PIP(Heuristic):
    """The sum of proximity x impact x popularity over the co-ratings. Unbounded."""

    TERMS = PipKernel


class NHSM(Heuristic):
    """The sum of proximity x significance x singularity, times c / (n_a n_b), times URP.

    The two sides have n_a and n_b ratings, and c co-ratings. URP falls as their means and standard
    deviations differ.
    """

    TERMS = NhsmKernel


class OS(Heuristic):
    """exp(-(M - c) / M) times the mean of exp(-|a - b| / max(a, b)), for c co-ratings of M y's."""

    TERMS = OsKernel

    def _kernel(self, queries: Side) -> Kernel:
        lowest, highest = self.oriented.ratings.span
        if lowest < 0:
            raise ValueError(
                "The os measure divides by the larger of two ratings, so it cannot take negative "
                f"ones, and the scale is ({lowest:g}, {highest:g}). Shift them to start at 0."
            )
        return super()._kernel(queries)

    def _factors(self, counts: Floats) -> Floats:
        return np.exp(counts / self.oriented.y.n_rows - 1)
