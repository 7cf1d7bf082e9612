from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ..data._lists import Lists
from ..runtime.arrays import Floats
from ..similarity._kernel import Rows
from ._scorer import Scorer

class PoolScorer(Scorer):
    def __init__(
        self,
        pools: Sequence[tuple[int, int, bool]],
        spaces: list[object],
        y_lists: Lists,
        rows: Rows,
        biases: Floats,
    ) -> None: ...
    def sums(self, x: int, y: int) -> list[tuple[float, float]]: ...
    def evidence(self, x: int, y: int) -> list[NDArray[Any]]: ...
