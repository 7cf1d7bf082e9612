"""The array types of the package, and the inverse of an ordering of ids.

Positions are 64-bit, since ratings can outnumber 2**31.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ids = NDArray[np.int32]
Positions = NDArray[np.int64]
Arrays = dict[str, NDArray[Any]]
Flags = NDArray[np.bool_]


def places_in(order: Ids, n_ids: int) -> Ids:
    """Each id's place in `order`, or -1 if it is not there."""
    places = np.full(n_ids, -1, np.int32)
    places[order] = np.arange(len(order))
    return places
