from ..runtime.arrays import Floats
from ._csr import CSR

def best_biases(csr: CSR, mean: float, column_biases: Floats, penalty: float) -> Floats: ...
def descend(
    by_user: CSR,
    mean: float,
    user_biases: Floats,
    item_biases: Floats,
    rate: float,
    penalty: float,
) -> None: ...
