import numpy as np
from numpy.typing import NDArray

def invert(matrix: NDArray[np.float32]) -> int: ...
