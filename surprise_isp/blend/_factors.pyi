from ..data._csr import CSR
from ..runtime.arrays import Floats, Ids, Singles

WIDTH: int
N_TASTES: int
USER_BIAS: int
ITEM_BIAS: int

def improve(
    rows: CSR,
    others: Singles,
    priors: Singles,
    penalties: Floats,
    noise: float,
    fixed: int,
    own: Singles,
    start: int,
    stop: int,
) -> None: ...
def fold_in(
    rows: CSR,
    others: Singles,
    priors: Singles,
    penalties: Floats,
    fixed: int,
    chosen: Ids,
    factors: Floats,
) -> None: ...
def influences(rows: CSR, others: Singles, penalties: Floats, fixed: int, row: int) -> Floats: ...
def multiply(
    rows: CSR, by_data: bool, others: Singles, out: Singles, start: int, stop: int
) -> None: ...
