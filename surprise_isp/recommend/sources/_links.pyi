import numpy as np
from numpy.typing import NDArray

from ...data._csr import CSR
from ...runtime._cache import CacheBudget
from ...runtime.arrays import Floats, Ids, Singles

class Links:
    proposes: bool

class DenseLinks(Links):
    is_signed: bool
    def __init__(self, items: Ids, n_items: int, steps: NDArray[np.int16], step: float) -> None: ...

class StoredLinks(Links):
    def __init__(self, items: Ids, rows: CSR) -> None: ...

class CoOccurrenceLinks(Links):
    def __init__(self, by_user: CSR, by_item: CSR, width: int, cache: CacheBudget) -> None: ...

class FactorLinks(Links):
    def __init__(
        self, items: Ids, n_items: int, vectors: Singles, roots: Floats, typical: float
    ) -> None: ...

def strongest_transitions(
    sequences: CSR, entries: CSR, fading: Floats, factors: Floats, width: int
) -> CSR: ...
