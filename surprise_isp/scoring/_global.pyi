from collections.abc import Sequence

from ..data._lists import Lists
from ..similarity._neighbours import Neighbours
from ._scorer import Rule, Scorer
from ._substitutes import Substitutes

class GlobalScorer(Scorer):
    def __init__(
        self,
        rule: Rule,
        ks: Sequence[int],
        spaces: list[object],
        y_lists: Lists,
        neighbours: Neighbours,
        substitutes: Substitutes | None,
    ) -> None: ...
