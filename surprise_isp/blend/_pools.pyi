from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

from ..data._csr import CSR
from ..runtime.arrays import Floats, Ids
from ..scoring._scorer import Scorer
from ..similarity._kernel import RowCache
from .terms import Pool

class Source(IntEnum):
    PEARSON = 0
    OVERLAP = 1
    KL = 2

class PoolScorer(Scorer):
    def __init__(
        self,
        pools: Sequence[Pool],
        scratches: list[object],
        y_ratings: CSR,
        rows: tuple[RowCache, RowCache],
        selves: Ids,
        biases: Floats,
        kl_groups: Ids,
    ) -> None: ...
    def traces(self, x: int, y: int) -> list[NDArray[Any]]: ...
