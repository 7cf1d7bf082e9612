import numpy as np
from numpy.typing import NDArray

from ...data._csr import CSR
from ...runtime.arrays import Floats, Ids, Singles

def fill_lower_rows(
    by_item: CSR,
    by_user: CSR,
    user_weights: Floats,
    grams: NDArray[np.float32],
    start: int,
    stop: int,
) -> None: ...
def weights_from_inverse(inverse: NDArray[np.float32]) -> tuple[NDArray[np.int16], float]: ...
def add_sequences(
    sequences: CSR, places: Ids, decay: float, reach: int, half_gram: Singles, targets: Singles
) -> None: ...
