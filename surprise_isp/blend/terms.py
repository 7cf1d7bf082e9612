"""Which neighbourhood terms are blended, and the features that the blend weighs.

The feature functions use plain arithmetic only. They take floats for one pair or arrays for a
batch, and give the same bits either way.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..data._csr import CSR
from ..runtime.arrays import Floats
from ..similarity.correlation import ShrunkCosine
from ..similarity.histogram_kl import ZKL
from ..similarity.measure import Measure
from ..similarity.overlap import OverlapCosine
from ..similarity.vague_kl import VagueKL

Values = Any


class Pool(NamedTuple):
    """Neighbours weighted by similarity to a power: the k nearest, or all of them if k is 0."""

    power: int
    k: int = 0
    of_biases: bool = False


class TermSpec(NamedTuple):
    name: str
    user_based: bool
    measure: type[Measure]
    options: dict[str, Any]
    pools: tuple[Pool, ...]


_ITEM_OVERLAP_POOLS = (Pool(2, k=20), Pool(8), Pool(4, of_biases=True))
TERMS = (
    TermSpec("vague_kl", False, VagueKL, {"alpha": True, "delta": 0.05}, (Pool(4),)),
    TermSpec("z_kl", True, ZKL, {"bin_width": 0.5, "z_max": 2.5, "delta": 0.02}, (Pool(8),)),
    TermSpec("pearson_baseline", False, ShrunkCosine, {"shrinkage": 100}, (Pool(2), Pool(4))),
    TermSpec("pearson_baseline", True, ShrunkCosine, {"shrinkage": 100}, (Pool(2),)),
    TermSpec("overlap_cosine", False, OverlapCosine, {}, _ITEM_OVERLAP_POOLS),
    TermSpec("overlap_cosine", True, OverlapCosine, {}, (Pool(4),)),
)

# As multiples of a pool's typical weight, so that they suit dense and sparse data alike.
SHRINKAGES = (0.1, 2.0)
# With this many ratings, a bias or a spread is trusted halfway.
_HALF_TRUSTED = 4


class Profile(NamedTuple):
    """Of a user or an item, in standard deviations of the ratings."""

    bias: Values
    log_count: Values
    trust: Values
    spread: Values
    company_bias: Values
    company_log_count: Values


def profiles(
    csr: CSR, biases: Floats, company: CSR, company_biases: Floats, fewest: int, unit: float
) -> Floats:
    """One row per field of `Profile`. The company of a user is the items that they rated.

    Counts start at the `fewest` of the trainset, since the blend has learned nothing below it.
    """
    counts = np.maximum(csr.sizes, fewest)
    trust = csr.sizes / (csr.sizes + _HALF_TRUSTED)
    return np.array(
        Profile(
            biases / unit,
            np.log1p(counts),
            counts / (counts + _HALF_TRUSTED),
            np.sqrt(trust * (csr.stds / unit) ** 2 + 1 - trust),
            csr.with_data(company_biases[csr.indices]).means / unit,
            csr.with_data(np.log(company.sizes[csr.indices])).means,
        )
    )


def profile_features(user: Profile, item: Profile) -> Iterator[Values]:
    both = user.bias + item.bias
    yield from (user.bias * item.bias, both * both, both * both * both)
    yield user.log_count * item.log_count
    for own, other in ((user, item), (item, user)):
        yield from own
        yield from (own.bias * own.trust, own.bias * own.log_count, own.spread * other.bias)


def pool_features(
    pool: Pool, total: Values, weight: Values, typical: float, trust: Values
) -> Iterator[Values]:
    """`trust` is that of the user or item whose neighbours these are."""
    if pool.of_biases:
        prior = total / (weight + 1e-6 * typical)
        yield from (prior, prior * (1 - trust))
        return
    for shrinkage in SHRINKAGES:
        divisor = weight + shrinkage * typical
        yield from (total / divisor, weight / divisor)
