from typing import Any, TypeVar

from ..runtime.arrays import Floats, Ids, Positions

_T = TypeVar("_T")

def best_columns(scores: Floats, items: Ids, ranks: Ids, n: int) -> Positions: ...
def named_lists(
    kind: type[_T],
    item_ids: list[Any],
    items: Ids,
    scores: Floats,
    estimates: Floats,
    personalized: list[bool],
) -> list[list[_T]]: ...
