"""Zhao's similarity between vague sets of likes."""

from typing import ClassVar

import numpy as np

from ...data._csr import CSR
from ...data.oriented import Side
from ...data.ratings import ABOVE_MARGIN
from ...runtime import checks
from ...runtime.arrays import Floats
from ...runtime.lazy import lazy
from .._kernel import Groups, Kernel
from ..measure import Measure, Option, smoothing
from ._vague_kl import VagueKernel, count_likes, vague_table

ZHAO_DELTA = 0.000009


class VagueKL(Measure):
    """1 / (1 + D), for the KL divergence D between two vague sets (Zhao et al. 2022, eqs 9-18).

    It needs no co-ratings, is asymmetric and can exceed 1. Only the share of likes matters, and
    with `alpha` the number of ratings too, so those that agree on these form a group.
    """

    OPTIONS: ClassVar = {"alpha": Option(True, checks.flag), "delta": smoothing(ZHAO_DELTA)}

    def _kernel(self, queries: Side) -> Kernel:
        described = self._describe(queries.ratings) if queries.is_history else self._targets
        return VagueKernel(described, self._targets, self.options["alpha"], self.options["delta"])

    @lazy
    def _targets(self) -> tuple[Groups, Floats, Floats]:
        return self._describe(self.oriented.x)

    def _describe(self, csr: CSR) -> tuple[Groups, Floats, Floats]:
        likes, counts = count_likes(csr, self.oriented.y.means, ABOVE_MARGIN), csr.sizes
        shares = likes / np.maximum(counts, 1)
        keys = counts * (csr.n_columns + 1) + likes if self.options["alpha"] else shares
        distinct, group_of = np.unique(keys, return_inverse=True)
        groups = Groups(group_of.astype(np.int32), len(distinct))
        firsts = groups.firsts
        shares = shares[firsts]
        return groups, shares, vague_table(shares, counts[firsts], self.options["delta"])
