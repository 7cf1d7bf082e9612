"""Narrows n similarities to the few positive ones that can be among the best k.

They are dealt into lanes. The k-th highest of the lanes' peaks is a bound that k of them reach,
and that few others do. Every loop over all n vectorises.
"""

from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ...runtime._places cimport list_places
from ...runtime._portable cimport keep_turns_apart, wide

cdef enum:
    MOST_LANES = 128


cdef wide kth_peak(const int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t* peak) noexcept nogil:
    """There are at least a third more lanes than k."""
    if k <= LARGEST_K // 4:
        peak[0] = peak_of_lanes(keys, n, k, MOST_LANES // 4)
    elif k <= LARGEST_K // 2:
        peak[0] = peak_of_lanes(keys, n, k, MOST_LANES // 2)
    else:
        peak[0] = peak_of_lanes(keys, n, k, MOST_LANES)


cdef inline int32_t peak_of_lanes(
    const int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t n_lanes
) noexcept nogil:
    cdef int32_t peaks[MOST_LANES]
    cdef int32_t higher[MOST_LANES]
    cdef int32_t best = 0, most_above = <int32_t>k - 1
    cdef Py_ssize_t t, lane
    for lane in range(n_lanes):
        peaks[lane], higher[lane] = 0, 0
    for t in range((n + n_lanes - 1) // n_lanes):
        keep_turns_apart()
        for lane in range(n_lanes):
            peaks[lane] = max(peaks[lane], keys[t * n_lanes + lane])
    for t in range(n_lanes):
        keep_turns_apart()
        for lane in range(n_lanes):
            higher[lane] += peaks[t] > peaks[lane]
    # Of the peaks with fewer than k above them, the one with the most.
    for lane in range(n_lanes):
        best = max(best, (higher[lane] * n_lanes + <int32_t>lane) * (higher[lane] <= most_above))
    return peaks[best % n_lanes]


cdef Py_ssize_t contenders(
    int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t* places
) noexcept nogil:
    """Lists their places, and returns how many. Zeroes `PADDING` coarse keys after the n."""
    cdef int32_t peak
    cdef double bound
    memset(keys + n, 0, PADDING * sizeof(int32_t))
    kth_peak(keys, n, k, &peak)
    cdef int64_t bits = <int64_t>peak << 32
    memcpy(&bound, &bits, sizeof(double))
    # Whatever rounds to the same 12 decimals as the peak must stay.
    bound = bound * (1 - 4 * DBL_EPSILON) - 2e-12
    cdef int32_t below = max(0, coarse_key(&bound) - 1)
    return list_places(keys, (n + 63) // 64 * 64, below, True, places)
