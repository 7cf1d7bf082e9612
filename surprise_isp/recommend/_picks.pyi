from typing import Any, TypeVar

from ..data._csr import CSR
from ..runtime.arrays import Flags, Floats, Ids, Positions
from ..similarity._neighbours import Neighbours

_T = TypeVar("_T")

class Picks:
    def __init__(self, counts: Positions, ranks: Ids, by_rank: Ids, n_users: int) -> None: ...
    def shortlist(
        self,
        neighbours: Neighbours,
        lists: CSR,
        users: Ids,
        catalogue: tuple[Flags, Ids],
        items: Ids,
        chances: Floats,
    ) -> None: ...

def best_columns(scores: Floats, items: Ids, ranks: Ids, n: int) -> Positions: ...
def named_lists(
    kind: type[_T],
    item_ids: list[Any],
    items: Ids,
    scores: Floats,
    estimates: Floats,
    personalized: list[bool],
) -> list[list[_T]]: ...
