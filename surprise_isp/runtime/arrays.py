"""The array types of the package. Positions are 64-bit, since ratings can outnumber 2**31."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ids = NDArray[np.int32]
Positions = NDArray[np.int64]
Arrays = dict[str, NDArray[Any]]
Flags = NDArray[np.bool_]
