from collections.abc import Sequence

from ...data._csr import CSR
from ...similarity._kernel import RowCache
from .._scorer import Rule, Scorer

class RatedScorer(Scorer):
    def __init__(
        self, rule: Rule, ks: Sequence[int], scratches: list[object], y_ratings: CSR, rows: RowCache
    ) -> None: ...
