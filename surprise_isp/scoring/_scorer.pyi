from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime._cache import ScratchPool
from ..runtime.arrays import Floats, Ids, Positions

RESULT: np.dtype[np.void]
TRACE: np.dtype[np.void]

class Rule:
    def __init__(
        self,
        offsets: tuple[Floats, Floats, Floats],
        min_k: int,
        *,
        mean: float = 0,
        scales: tuple[Floats, Floats] | None = None,
        falls_back: bool = False,
        answers_unknown: bool = False,
        user_based: bool = False,
    ) -> None: ...

class Scorer:
    scratches: ScratchPool[object]
    n_ks: int
    pairs_per_piece: int
    def __init__(self, rule: Rule, ks: Sequence[int], scratches: ScratchPool[object]) -> None: ...
    def sort_keys(self, x: Ids, y: Ids) -> tuple[Ids, int]: ...
    def score_unknown(self, x: Ids, y: Ids, pairs: Positions, results: NDArray[Any]) -> None: ...
    def score(
        self, x: Ids, y: Ids, pairs: Positions, results: NDArray[Any], bulk: bool
    ) -> None: ...
    def score_one(self, x: int, y: int) -> tuple[float, int, int]: ...
    def trace(self, x: int, y: int) -> tuple[float, float, NDArray[Any]]: ...
