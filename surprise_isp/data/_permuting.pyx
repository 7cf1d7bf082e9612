"""Shuffling and gathering at sizes where NumPy waits for memory at every step."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t

from ..runtime._portable cimport prefetch

import numpy as np

ctypedef fused position:
    int32_t
    int64_t

ctypedef fused value:
    int32_t
    double

cdef enum:
    AHEAD = 32
    DRAWS_AT_ONCE = 1 << 16


def permutation(Py_ssize_t n, rng):
    """What `rng.permutation(n)` gives for a `RandomState`, which is left in the same state.

    NumPy swaps each place, from the last down, with one at or below it. It draws that from 32
    bits under a mask, again and again until it is in range. That stream never changes.
    """
    if n > INT32_MAX:
        return rng.permutation(n)
    result = np.arange(n, dtype=np.int32)
    cdef int32_t[::1] order = result
    cdef uint32_t[::1] draws
    cdef uint32_t mask = INT32_MAX, other
    cdef Py_ssize_t t, n_swaps, last = n - 1
    while last > 0:
        # Each swap takes at least one draw, so none is left over.
        draws = rng.randint(0, 2**32, min(last, <Py_ssize_t>DRAWS_AT_ONCE), np.uint32)
        with nogil:
            n_swaps = 0
            for t in range(draws.shape[0]):
                while mask >> 1 >= last - n_swaps:
                    mask >>= 1
                draws[n_swaps] = other = draws[t] & mask
                n_swaps += other <= last - n_swaps
            for t in range(n_swaps):
                if t + AHEAD < n_swaps:
                    prefetch(&order[draws[t + AHEAD]])
                order[last - t], order[draws[t]] = order[draws[t]], order[last - t]
            last -= n_swaps
    return result


def gather(const value[::1] values, const position[::1] rows, value[::1] out):
    """Writes `values[rows]`."""
    cdef Py_ssize_t t
    with nogil:
        for t in range(rows.shape[0]):
            if t + AHEAD < rows.shape[0]:
                prefetch(&values[rows[t + AHEAD]])
            out[t] = values[rows[t]]
