"""Narrows n similarities to the few positive ones that can be among the best k, for a small k.

They are dealt into lanes. The k-th highest of the lanes' peaks is a bound that k of them reach,
and that few others do. Every loop over all n vectorises.
"""

from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from ..runtime._portable cimport wide

cdef enum:
    LANES = 32

# Times any single bit, this de Bruijn sequence has six top bits that tell which one it was.
cdef uint64_t SEQUENCE = 0x03F79D71B4CB0A89
cdef int32_t BIT_OF[64]
cdef int32_t position
for position in range(64):
    BIT_OF[(SEQUENCE << position) >> 58] = position


cdef wide kth_peak(const double* sims, Py_ssize_t n, Py_ssize_t k, double* peak) noexcept nogil:
    cdef double peaks[LANES]
    cdef int64_t higher[LANES]
    cdef int64_t best = 0
    cdef Py_ssize_t t, lane
    for lane in range(LANES):
        peaks[lane], higher[lane] = 0, 0
    for t in range((n + LANES - 1) // LANES):
        for lane in range(LANES):
            peaks[lane] = max(peaks[lane], sims[t * LANES + lane])
    for t in range(LANES):
        for lane in range(LANES):
            higher[lane] += peaks[t] > peaks[lane]
    # Of the peaks with fewer than k above them, the one with the most.
    for lane in range(LANES):
        best = max(best, (higher[lane] * LANES + lane) * (higher[lane] < k))
    peak[0] = peaks[best % LANES]


cdef wide list_places(
    const double* sims, Py_ssize_t n, double bound, int32_t* places, Py_ssize_t* n_places
) noexcept nogil:
    cdef Py_ssize_t word, t, kept = 0
    cdef uint64_t above, bit
    for word in range((n + 63) // 64):
        above = 0
        for t in range(64):
            above |= <uint64_t>(sims[64 * word + t] > bound) << t
        while above:
            bit = above & (~above + 1)
            places[kept] = <int32_t>(64 * word) + BIT_OF[(SEQUENCE * bit) >> 58]
            kept += 1
            above ^= bit
    n_places[0] = kept


cdef Py_ssize_t contenders(
    double* sims, Py_ssize_t n, Py_ssize_t k, int32_t* places
) noexcept nogil:
    """Lists their places, and returns how many. Zeroes `PADDING` values after the n."""
    cdef double peak
    memset(sims + n, 0, PADDING * sizeof(double))
    kth_peak(sims, n, k, &peak)
    # Whatever rounds to the same key as the peak must stay.
    list_places(sims, n, max(0.0, peak * (1 - 4 * DBL_EPSILON) - 2e-12), places, &n)
    return n
