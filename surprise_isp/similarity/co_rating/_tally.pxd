cimport cython
from libc.stdint cimport uint32_t, uint64_t

from ...data._csr cimport CSR
from ._traversal cimport Entries
from ._terms cimport MOMENTS

cdef enum:
    LEVEL_BITS = 5
    MOST_LEVELS = 1 << LEVEL_BITS


@cython.final
cdef class Tally:
    cdef CSR y_ratings
    # For each entry of `y_ratings`, its id followed by `LEVEL_BITS` for its level.
    cdef const uint32_t[::1] entries
    cdef double levels[MOST_LEVELS]
    cdef uint64_t increments[MOST_LEVELS][MOST_LEVELS]
    cdef Py_ssize_t n_levels, n_sums, most_ratings
    # Sum p lies in the bits from shifts[p] up to shifts[p + 1], and counts in units[p].
    cdef int shifts[MOMENTS + 1]
    cdef double units[MOMENTS]
    cdef bint is_narrow

    cdef Py_ssize_t code_of(self, double rating) noexcept nogil
    cdef bint takes(self, Entries query) noexcept nogil
    cdef void add(self, Entries query, void* words) noexcept nogil
    cdef void unpack(self, void* words, Py_ssize_t start, Py_ssize_t n, double* sums) noexcept nogil
