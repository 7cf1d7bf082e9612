cimport cython
from libc.stdint cimport uint8_t

from ._traversal cimport Entries

cdef enum:
    TILE = 32  # Targets whose sums stay in registers.


@cython.final
cdef class Grid:
    cdef double[:, :, ::1] tiles
    cdef uint8_t[:, :, ::1] rated

    cdef void expect(self, Py_ssize_t tile, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil
    cdef void add(self, Entries query, Py_ssize_t tile, int n_sums, double* sums) noexcept nogil
