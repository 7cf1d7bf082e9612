"""From Arrow's columns to NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Flags, Floats

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def as_numpy(array: Any) -> NDArray[Any]:
    """An Arrow array without nulls. Its own `to_numpy` would spend 0.3 s importing pandas."""
    return np.from_dlpack(array) if len(array) else np.empty(0, np.int32)


def as_floats(column: Any, kind: Any = None) -> Floats:
    """Numbers as they are and timestamps in seconds, after a cast to `kind`; NaN for null."""
    import pyarrow as pa

    result, start = np.empty(len(column)), 0
    for chunk in column.chunks:
        chunk = chunk if kind is None else chunk.cast(kind)
        part, start = result[start : start + len(chunk)], start + len(chunk)
        per_second = 1.0
        if pa.types.is_timestamp(chunk.type):
            chunk, per_second = chunk.view(pa.int64()), _PER_SECOND[chunk.type.unit]
        if chunk.null_count:
            part[:] = np.nan
            part[as_flags(chunk.is_valid())] = as_numpy(chunk.drop_null()) / per_second
        else:
            np.divide(as_numpy(chunk), per_second, out=part, dtype=np.float64)
    return result


def matches(texts: Any, pattern: str) -> Flags:
    """Flags the texts of a chunked column in which the pattern is found."""
    import pyarrow.compute as pc

    return as_flags(pc.match_substring_regex(texts, pattern).fill_null(False).combine_chunks())


def as_flags(array: Any) -> Flags:
    return as_numpy(array.cast("uint8")).astype(np.bool_)
