"""Narrows n similarities to the few positive ones that can be among the best k, for a small k.

They are dealt into lanes. The k-th highest of the lanes' peaks is a bound that k of them reach,
and that few others do. Every loop over all n vectorises.
"""

from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..runtime._portable cimport wide

cdef enum:
    LANES = 32

# Times any single bit, this de Bruijn sequence has six top bits that tell which one it was.
cdef uint64_t SEQUENCE = 0x03F79D71B4CB0A89
cdef int32_t BIT_OF[64]
cdef int32_t position
for position in range(64):
    BIT_OF[(SEQUENCE << position) >> 58] = position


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


cdef wide list_places(
    const int32_t* keys, Py_ssize_t n, int32_t bound, int32_t* places, Py_ssize_t* n_places
) noexcept nogil:
    cdef Py_ssize_t word, kept = 0
    cdef uint32_t low, high
    cdef int lane
    cdef uint64_t above, bit
    for word in range((n + 63) // 64):
        low = high = 0
        for lane in range(32):
            low |= <uint32_t>(keys[64 * word + lane] >= bound) << lane
            high |= <uint32_t>(keys[64 * word + 32 + lane] >= bound) << lane
        above = <uint64_t>high << 32 | low
        while above:
            bit = above & (~above + 1)
            places[kept] = <int32_t>(64 * word) + BIT_OF[(SEQUENCE * bit) >> 58]
            kept += 1
            above ^= bit
    n_places[0] = kept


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
    list_places(keys, n, max(1, coarse_key(&bound)), places, &n)
    return n
