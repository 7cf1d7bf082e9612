from collections.abc import Sequence

from ...data._csr import CSR
from ...runtime._cache import ScratchPool
from ...runtime.arrays import Ids
from ...similarity._kernel import Kernel, RowCache
from .._scorer import Rule, Scorer

class RatedScorer(Scorer):
    def __init__(
        self,
        rule: Rule,
        ks: Sequence[int],
        scratches: ScratchPool[object],
        y_ratings: CSR,
        rows: RowCache,
    ) -> None: ...

def places_table(y_ratings: CSR, kernel: Kernel) -> Ids | None: ...

class DenseScorer(Scorer):
    def __init__(
        self,
        rule: Rule,
        ks: Sequence[int],
        scratches: ScratchPool[object],
        y_ratings: CSR,
        rows: RowCache,
        places: Ids | None,
    ) -> None: ...
