"""Measures that sum a hand-made function of each pair of co-ratings."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from ..data._lists import Lists
from ..runtime.arrays import Floats
from ._heuristics import NhsmKernel, OsKernel, PipKernel, TermKernel
from ._kernel import Kernel
from .co_rating import CoRating


def moments(lists: Lists) -> Floats:
    return np.column_stack([lists.means, lists.stds])


class Heuristic(CoRating):
    TERMS: ClassVar[type[TermKernel]]

    def _kernel(self, queries: Lists) -> Kernel:
        both = moments(queries), moments(self.view.x)
        arguments = self._arguments(queries)
        return self.TERMS(arguments, self._distinct, self.view.y.means, both, self._scale)

    def _query_lists(self, queries: Lists) -> Lists:
        return queries.transposed().transposed()

    @cached_property
    def _distinct(self) -> Floats:
        return np.unique(self.view.x.value)

    def _values(self, lists: Lists) -> Lists:
        return lists.with_values(self._distinct.searchsorted(lists.value).astype(np.float64))


class PIP(Heuristic):
    """The sum of proximity x impact x popularity over the co-ratings. Unbounded."""

    TERMS = PipKernel


class NHSM(Heuristic):
    """The sum of proximity x significance x singularity, times c / (n_a n_b), times URP."""

    TERMS = NhsmKernel


class OS(Heuristic):
    """exp(-(M - c) / M) times the mean of exp(-|a - b| / max(a, b)), for c of M possible."""

    TERMS = OsKernel

    def _kernel(self, queries: Lists) -> Kernel:
        lowest, highest = self.view.ratings.scale
        if lowest < 0:
            raise ValueError(
                "The os measure divides by the larger of two ratings, so it cannot take negative "
                f"ones, and the scale is ({lowest:g}, {highest:g}). Shift them to start at 0."
            )
        return super()._kernel(queries)

    def _factors(self, counts: Floats) -> Floats:
        return np.exp(counts / self.view.y.n_rows - 1)
