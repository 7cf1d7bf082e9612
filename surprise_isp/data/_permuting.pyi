from typing import Any

import numpy as np
from numpy.typing import NDArray

def permutation(n: int, rng: np.random.RandomState) -> NDArray[Any]: ...
def gather(values: NDArray[Any], rows: NDArray[Any], out: NDArray[Any]) -> None: ...
