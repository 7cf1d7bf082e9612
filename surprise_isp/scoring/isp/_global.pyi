from collections.abc import Sequence

from ...data._csr import CSR
from ...runtime._cache import ScratchPool
from ...similarity._neighbours import Neighbours
from .._scorer import Rule, Scorer
from ._substitutes import SubstituteSearch

class GlobalScorer(Scorer):
    def __init__(
        self,
        rule: Rule,
        ks: Sequence[int],
        scratches: ScratchPool[object],
        y_ratings: CSR,
        neighbours: Neighbours,
        substitutes: SubstituteSearch | None,
    ) -> None: ...
