from collections.abc import Mapping
from typing import Any, TypeVar

from ..runtime.arrays import Flags, Floats, Ids, Positions
from ._csr import CSR

_Rows = TypeVar("_Rows", bound=Mapping[int, Any])

def read_entries(
    rows: Mapping[int, Any], n_rows: int, n_columns: int, with_values: bool
) -> tuple[Positions, Ids, Floats]: ...
def write_entries(csr: CSR, rows: _Rows) -> _Rows: ...
def write_rows(
    user_ids: list[Any],
    item_ids: list[Any],
    users: Ids,
    items: Ids,
    ratings: Floats,
    with_times: bool,
    times: Floats | None,
) -> list[tuple[Any, ...]]: ...
def inner_ids(inner_of: dict[Any, int], raw_ids: list[Any]) -> Ids: ...
def inner_pairs(
    inner_user: dict[Any, int], inner_item: dict[Any, int], rows: list[Any]
) -> tuple[Ids, Ids]: ...
def read_rows(rows: list[Any]) -> tuple[list[Any], list[Any], Ids, Ids, Floats]: ...
def same_pairs(predictions: list[Any], rows: list[Any]) -> bool: ...
def read_predictions(predictions: list[Any], min_k: int) -> tuple[Floats, Flags]: ...
