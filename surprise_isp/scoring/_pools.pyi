from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ..data._csr import CSR
from ..runtime.arrays import Floats
from ..similarity._kernel import RowCache
from ._scorer import Scorer

class PoolScorer(Scorer):
    def __init__(
        self,
        pools: Sequence[tuple[int, int, bool]],
        scratches: list[object],
        y_ratings: CSR,
        rows: RowCache,
        biases: Floats,
    ) -> None: ...
    def sums(self, x: int, y: int) -> list[tuple[float, float]]: ...
    def traces(self, x: int, y: int) -> list[NDArray[Any]]: ...
