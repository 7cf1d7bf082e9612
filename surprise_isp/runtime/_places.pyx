"""Finds the few keys on one side of a bound. They are compared 64 at a time, into bits."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from ._portable cimport wide

# Times any single bit, this de Bruijn sequence has six top bits that tell which one it was.
cdef uint64_t SEQUENCE = 0x03F79D71B4CB0A89
cdef int32_t BIT_OF[64]
cdef int32_t position
for position in range(64):
    BIT_OF[(SEQUENCE << position) >> 58] = position


cdef inline uint64_t bits_above(const key* keys, key bound) noexcept nogil:
    """The comparisons vectorise only into words of the keys' own width."""
    cdef uint32_t low = 0, high = 0
    cdef uint64_t bits = 0, wide_lane
    cdef int lane
    if key is double:
        for wide_lane in range(64):
            bits |= <uint64_t>(keys[wide_lane] > bound) << wide_lane
        return bits
    else:
        for lane in range(32):
            low |= <uint32_t>(keys[lane] > bound) << lane
            high |= <uint32_t>(keys[32 + lane] > bound) << lane
        return <uint64_t>high << 32 | low


cdef wide list_words(
    const key* keys, Py_ssize_t n_words, key bound, bint above, int32_t* places,
    Py_ssize_t* n_places,
) noexcept nogil:
    cdef Py_ssize_t word, kept = 0
    cdef uint64_t bits, bit, flip = 0 if above else ~<uint64_t>0
    for word in range(n_words):
        bits = bits_above(keys + 64 * word, bound) ^ flip
        while bits:
            bit = bits & (~bits + 1)
            places[kept] = <int32_t>(64 * word) + BIT_OF[(SEQUENCE * bit) >> 58]
            kept += 1
            bits ^= bit
    n_places[0] = kept


cdef Py_ssize_t list_places(
    const key* keys, Py_ssize_t n, key bound, bint above, int32_t* places
) noexcept nogil:
    """Lists the places of the keys above the bound, or of the others, and returns how many."""
    cdef Py_ssize_t t, kept
    list_words(keys, n // 64, bound, above, places, &kept)
    for t in range(n // 64 * 64, n):
        places[kept] = <int32_t>t
        kept += (keys[t] > bound) == above
    return kept
