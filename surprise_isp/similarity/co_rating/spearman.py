"""Spearman's rank correlation."""

import numpy as np

from ...data._csr import CSR
from ...data.oriented import Side
from .._kernel import Kernel
from ..levels import MOST_LEVELS
from ._spearman import SpearmanKernel
from .traversal import CoRating


class Spearman(CoRating):
    """Pearson's correlation of the ranks within the co-ratings. Ties share their mean rank."""

    def _kernel(self, queries: Side) -> Kernel:
        return SpearmanKernel(self._arguments(queries))

    def _values(self, side: Side) -> CSR:
        """Each rating's place among the distinct ones: of all rows if few, or else of its row."""
        csr = side.ratings
        distinct = np.unique(csr.data)
        levels = distinct.searchsorted(csr.data)
        if len(distinct) > MOST_LEVELS:
            row_keys = np.arange(csr.n_rows) * len(distinct)
            keys, levels = np.unique(csr.per_entry(row_keys) + levels, return_inverse=True)
            levels -= csr.per_entry(keys.searchsorted(row_keys))
        return csr.with_data(levels.astype(np.float64))
