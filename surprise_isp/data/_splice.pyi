from ..runtime.arrays import Flags, Floats, Ids, Positions
from ._csr import CSR

def matching(csr: CSR, pairs: CSR) -> tuple[Flags, Positions]: ...
def splice(
    old: CSR,
    dropped: Flags,
    n_dropped: Positions,
    added: CSR,
    sources: Ids,
    new_columns: Ids | None,
    indptr: Positions,
    indices: Ids | None,
    data: Floats,
    start: int,
    stop: int,
) -> None: ...
def surviving_rows(
    row_users: Ids,
    by_user: CSR,
    dropped: Flags,
    n_dropped: Positions,
    users: Ids,
    items: Ids | None,
) -> None: ...
