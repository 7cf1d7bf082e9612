"""The array types of the package, and two ways to make one.

Positions are 64-bit, since ratings can outnumber 2**31.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ids = NDArray[np.int32]
Positions = NDArray[np.int64]
Arrays = dict[str, NDArray[Any]]
Flags = NDArray[np.bool_]

_CACHE_LINE, _HUGE_PAGE = 64, 2**21


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector of a tile straddles two.

    A large one starts on a huge page, which NumPy asks for from 4 MB on. Reading it at random then
    needs few address translations.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE // 4 else _CACHE_LINE
    room = np.zeros(size + 2 * boundary, np.uint8)
    start = -room.ctypes.data % boundary
    return room[start : start + size].view(dtype).reshape(shape)


def places_in(order: Ids, n_ids: int) -> Ids:
    """Each id's place in `order`, or -1 if it is not there."""
    places = np.full(n_ids, -1, np.int32)
    places[order] = np.arange(len(order))
    return places
