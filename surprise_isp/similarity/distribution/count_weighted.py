"""Similarities between rating histograms that also weigh how many ratings each side has."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from ...data._csr import CSR
from ...data.oriented import Side
from ...runtime.arrays import Floats
from ...runtime.lazy import lazy
from .._kernel import Groups, Kernel
from ..co_rating._sums import Formula
from ..co_rating.overlap import Counting
from ..levels import level_counts, rating_levels
from ..measure import Measure
from ._histograms import (
    AlphaKernel,
    JaccardWeightedKernel,
    WeightedKLKernel,
    Weights,
    WeightsKernel,
)
from .histogram_kl import KL


class CountWeighted(Measure):
    """Those with the same number of ratings at each level form a group."""

    BETWEEN_GROUPS: ClassVar[type[WeightsKernel]]

    @abstractmethod
    def _weights(self, shares: Floats, counts: Floats) -> Floats:
        """What the kernel needs for each group and level."""

    def _kernel(self, queries: Side) -> Kernel:
        described = self._describe(queries.ratings) if queries.is_history else self._targets
        return self.BETWEEN_GROUPS(described, self._targets)

    @lazy
    def _levels(self) -> Floats:
        return rating_levels(self.oriented.ratings)

    @lazy
    def _targets(self) -> Weights:
        return self._describe(self.oriented.x)

    def _describe(self, csr: CSR) -> Weights:
        by_level = level_counts(csr, self._levels)
        rows_as_bytes = by_level.view(f"V{by_level.strides[0]}").ravel()
        distinct, group_of = np.unique(rows_as_bytes, return_inverse=True)
        groups = Groups(group_of.astype(np.int32), len(distinct))
        counts = csr.sizes[groups.firsts].astype(np.float64)
        shares = by_level[groups.firsts] / np.maximum(counts, 1)[:, None]
        return Weights(groups, counts, self._weights(shares, counts))


class WeightedKL(CountWeighted):
    """`kl`, with each histogram scaled by its side's share of the two's ratings (Deng 2019)."""

    OPTIONS: ClassVar = KL.OPTIONS
    BETWEEN_GROUPS = WeightedKLKernel

    def _weights(self, shares: Floats, counts: Floats) -> Floats:
        delta = self.options["delta"]
        smoothed: Floats = (delta + shares) / (1 + delta * shares.shape[1])
        # A row without ratings counts as one, which keeps the logarithm finite.
        return np.maximum(counts, 1)[:, None] * smoothed


class AlphaSimilarity(CountWeighted):
    """1 / (1 + the alpha-divergence between the histograms), for alpha = n_a / (n_a + n_b)."""

    BETWEEN_GROUPS = AlphaKernel

    def _weights(self, shares: Floats, counts: Floats) -> Floats:
        return shares


class AlphaDivergence(Counting):
    """(1 + Jaccard) / 2 times `AlphaSimilarity`.

    Our reconstruction of alpha-CF (Wang et al. 2021) from its abstract, not the published formula.
    """

    FORMULA = Formula.JACCARD

    @lazy
    def _of_histograms(self) -> Measure:
        return AlphaSimilarity(self.oriented, {})

    def _kernel(self, queries: Side) -> Kernel:
        inner = self._of_histograms.kernel_for(queries)
        return JaccardWeightedKernel(self._arguments(queries), inner)
