from collections.abc import Iterator
from typing import Any, TypeVar

from ..runtime.arrays import Flags, Floats, Ids, Positions

_T = TypeVar("_T")

def best_columns(scores: Floats, items: Ids, ranks: Ids, n: int) -> Positions: ...
def close_gaps(ids: Ids, values: Floats) -> tuple[Floats, Ids, Ids | Positions]: ...
def named_pairs(
    kind: type[_T], raw_ids: list[Any], ids: Ids, values: Floats
) -> Iterator[list[_T]]: ...
def named_lists(
    kind: type[_T],
    item_ids: list[Any],
    items: Ids,
    scores: Floats,
    estimates: Floats,
    personalized: Flags,
) -> list[list[_T]]: ...
