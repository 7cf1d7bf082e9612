"""Measures over every pair of two users' ratings. They need no co-ratings."""

from functools import partial
from typing import ClassVar

import numpy as np

from ...data._csr import CSR
from ...data.oriented import Side
from ...runtime import checks
from ...runtime.arrays import Floats
from ...runtime.lazy import lazy
from .._kernel import Groups, Kernel
from ..co_rating._sums import Formula
from ..co_rating.heuristics import moments
from ..co_rating.overlap import Counting
from ..levels import level_codes, rating_levels
from ..measure import Option
from ._all_pairs import BcfKernel, KlcfKernel
from ._histograms import Histograms
from .histogram_kl import KL

# KLCF multiplies two exponentials of rating differences, and each must stay finite.
_WIDEST_KLCF_SCALE = 900


class BCF(Counting):
    """Jaccard plus the sum of BC(i,j) x local(r_ai, r_bj), for the Bhattacharyya coefficient BC.

    The sum is over every item i of user a and j of user b. `local` centres a rating r on its user's
    mean ("cor") or on the middle of the scale ("med").
    """

    OPTIONS: ClassVar = {"local": Option("cor", partial(checks.one_of, allowed=("cor", "med")))}
    FORMULA = Formula.JACCARD

    def _kernel(self, queries: Side) -> Kernel:
        profiles = self._profiles(queries.ratings) if queries.is_history else self._targets
        return BcfKernel(self._arguments(queries), profiles, self._targets)

    @lazy
    def _targets(self) -> Floats:
        return self._profiles(self.oriented.x)

    @lazy
    def _root_shares(self) -> list[Floats]:
        """For each level, the square root of its share in each y's ratings."""
        y, levels = self.oriented.y, rating_levels(self.oriented.ratings)
        codes = level_codes(y, levels)
        return [np.sqrt(y.with_data(1.0 * (codes == h)).means) for h in range(len(levels))]

    def _profiles(self, csr: CSR) -> Floats:
        if self.options["local"] == "cor":
            deviations, norms = csr.data - csr.per_entry(csr.means), csr.stds
        else:
            deviations = csr.data - self._scale[0]
            norms = np.sqrt(csr.with_data(deviations**2).means * csr.sizes)
        scales = csr.sizes / np.where(norms > 1e-9, norms, np.inf)
        sums = (csr.with_data(deviations * roots[csr.indices]) for roots in self._root_shares)
        return np.array([weighted.means * scales for weighted in sums])


class KLCF(Counting):
    """sigmoid(c / n_a) x URP x the sum of KL(i,j) x PSS(r_ai, r_bj). Asymmetric.

    c counts the co-ratings and n_a a's ratings. URP and PSS are NHSM's, and KL is the `kl` measure
    between the items i and j.
    """

    OPTIONS: ClassVar = KL.OPTIONS

    @lazy
    def _kl(self) -> KL:
        return KL(self.oriented.flipped(), self.options)

    @lazy
    def _between_y(self) -> Histograms:
        """Equal histograms are not grouped here, so that their tiles line up with the y's."""
        grouped = self._kl.histograms
        shares = grouped.shares.take(grouped.groups.of)
        return Histograms(Groups.singletons(shares.n_rows), shares, grouped.delta).as_targets()

    @lazy
    def _targets(self) -> CSR:
        return self._coded(self.oriented.x)

    @lazy
    def _cells(self) -> CSR:
        coded, n_levels = self._targets, len(self._kl.levels)
        cells = coded.indices * np.int32(n_levels) + coded.data.astype(np.int32)
        return CSR(coded.indptr, cells, coded.data, coded.n_columns * n_levels)

    def _coded(self, csr: CSR) -> CSR:
        return csr.with_data(level_codes(csr, self._kl.levels).astype(np.float64))

    def _query_ratings(self, queries: Side) -> CSR:
        return self._coded(queries.ratings) if queries.is_history else self._targets

    def _kernel(self, queries: Side) -> Kernel:
        middle, width = self._scale
        if width > _WIDEST_KLCF_SCALE:
            raise ValueError(
                f"The klcf measure takes scales up to {_WIDEST_KLCF_SCALE} wide, got {width:g}: "
                "its sigmoids are meant for differences of a few stars. Rescale the ratings."
            )
        if self.oriented.y.n_rows * len(self._kl.levels) >= 2**31:
            raise ValueError(
                "The klcf measure takes up to 2**31 pairs of an id and a rating level."
            )
        return KlcfKernel(
            self._arguments(queries),
            self._cells,
            self._between_y,
            self._kl.levels,
            self.oriented.y.means,
            (moments(queries.ratings), moments(self.oriented.x)),
            middle,
        )
