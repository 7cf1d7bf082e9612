from collections.abc import Sequence

from ..data._lists import Lists
from ..similarity._kernel import Rows
from ._scorer import Rule, Scorer

class RatedScorer(Scorer):
    def __init__(
        self, rule: Rule, ks: Sequence[int], spaces: list[object], y_lists: Lists, rows: Rows
    ) -> None: ...
