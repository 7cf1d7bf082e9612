"""Cosines over the co-ratings, which differ in what they subtract from a rating first.

The two sides have c co-ratings, whose values are a and b.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from ...data._csr import CSR
from ...data.oriented import Side
from ...runtime import checks
from ...runtime.arrays import Floats
from ...runtime.lazy import lazy
from ..measure import Option
from ._sums import PearsonKernel, ProductKernel
from ._traversal import centred
from .traversal import MIN_SUPPORT, CoRating


class Cosine(CoRating):
    """Surprise's: sum ab / sqrt(sum a^2 sum b^2)."""

    SURPRISE_RULES = True
    KERNEL = ProductKernel


class Pearson(CoRating):
    """Surprise's: centred on each side's mean over the co-ratings."""

    SURPRISE_RULES = True
    KERNEL = PearsonKernel


class CentredCosine(CoRating):
    KERNEL = ProductKernel

    @abstractmethod
    def _offsets(self, side: Side) -> tuple[Floats, Floats]:
        """What to subtract for each row, and for each y."""

    def _values(self, side: Side) -> CSR:
        return centred(side.ratings, *self._offsets(side), self._noise)

    @lazy
    def _noise(self) -> float:
        return 1e-12 * float(np.abs(self.oriented.x.means).max())


class PCC(CentredCosine):
    """Centred on each side's mean over all its ratings."""

    def _offsets(self, side: Side) -> tuple[Floats, Floats]:
        return side.ratings.means, np.zeros(side.ratings.n_columns)


class SPCC(PCC):
    """PCC times sigmoid(c / 2)."""

    def _factors(self, counts: Floats) -> Floats:
        sigmoid: Floats = 1 / (1 + np.exp(-counts / 2))
        return sigmoid


class CPCC(CentredCosine):
    """Centred on the middle of the rating scale."""

    def _offsets(self, side: Side) -> tuple[Floats, Floats]:
        return np.full(side.ratings.n_rows, self._scale[0]), np.zeros(side.ratings.n_columns)


class AdjustedCosine(CentredCosine):
    """Centred on the mean of the shared user (or item)."""

    def _offsets(self, side: Side) -> tuple[Floats, Floats]:
        return np.zeros(side.ratings.n_rows), self.oriented.y.means


class ShrunkCosine(CoRating):
    """The cosine of the values as they are, times (c - 1) / (c - 1 + shrinkage)."""

    OPTIONS: ClassVar = MIN_SUPPORT | {"shrinkage": Option(100, checks.not_negative)}
    KERNEL = ProductKernel

    def _factors(self, counts: Floats) -> Floats:
        beyond_first = counts[1:] - 1
        return np.append(0.0, beyond_first / (beyond_first + self.options["shrinkage"]))


class PearsonBaseline(CentredCosine, ShrunkCosine):
    """Surprise's: the shrunk cosine of the ratings less their baselines."""

    SURPRISE_RULES = True
    USES_BASELINES = True

    def _offsets(self, side: Side) -> tuple[Floats, Floats]:
        return side.biases(), self.oriented.baselines().mean + self.oriented.y_side.biases()
