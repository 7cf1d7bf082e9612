"""Narrows n similarities to the few positive ones that can be among the best k, for a small k.

They are dealt into lanes. The k-th highest of the lanes' peaks is a bound that k of them reach,
and that few others do. Every loop over all n vectorises.
"""

from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ..runtime._places cimport list_places
from ..runtime._portable cimport wide

cdef enum:
    LANES = 32


cdef wide kth_peak(int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t* peak) noexcept nogil:
    cdef int32_t peaks[LANES]
    cdef int32_t higher[LANES]
    cdef int32_t best = 0, most_above = <int32_t>k - 1
    cdef Py_ssize_t t, lane
    for t in range(PADDING):
        keys[n + t] = 0
    for lane in range(LANES):
        peaks[lane], higher[lane] = 0, 0
    for t in range((n + LANES - 1) // LANES):
        for lane in range(LANES):
            peaks[lane] = max(peaks[lane], keys[t * LANES + lane])
    for t in range(LANES):
        for lane in range(LANES):
            higher[lane] += peaks[t] > peaks[lane]
    # Of the peaks with fewer than k above them, the one with the most.
    for lane in range(LANES):
        best = max(best, (higher[lane] * LANES + <int32_t>lane) * (higher[lane] <= most_above))
    peak[0] = peaks[best % LANES]


cdef Py_ssize_t contenders(
    int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t* places
) noexcept nogil:
    """Lists their places, and returns how many. Zeroes `PADDING` coarse keys after the n."""
    cdef int32_t peak
    cdef double bound
    kth_peak(keys, n, k, &peak)
    cdef int64_t bits = <int64_t>peak << 32
    memcpy(&bound, &bits, sizeof(double))
    # Whatever rounds to the same 12 decimals as the peak must stay.
    bound = bound * (1 - 4 * DBL_EPSILON) - 2e-12
    cdef int32_t below = max(0, coarse_key(&bound) - 1)
    return list_places(keys, (n + 63) // 64 * 64, below, True, places)
