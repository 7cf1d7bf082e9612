cimport cython
from libc.stdint cimport int32_t

from ..runtime._cache cimport Memo
from ..runtime._select cimport Selector
from ._kernel cimport Kernel, Row


cdef struct NeighbourList:
    Py_ssize_t n
    const double* sims
    const int32_t* ids


@cython.final
cdef class NeighbourScratch:
    cdef Row row
    cdef Selector groups, members
    cdef double[::1] packed


@cython.final
cdef class Neighbours:
    cdef readonly Kernel kernel
    cdef Py_ssize_t width
    cdef double floor
    cdef Memo memo
    # If only some targets may be listed, their ids.
    cdef const int32_t[::1] allowed
    cdef object scratches

    cdef const double* compute(self, Py_ssize_t query, NeighbourScratch scratch) noexcept nogil

    cdef inline void prefetch_list(self, Py_ssize_t query) noexcept nogil:
        self.memo.prefetch_entry(query, 12 * self.width + 64)

    cdef inline NeighbourList of(self, Py_ssize_t query, NeighbourScratch scratch) noexcept nogil:
        """Valid until the scratch is next used. The caller skips the query itself."""
        cdef const double* packed = <const double*>self.memo.get(query)
        if packed == NULL:
            packed = self.compute(query, scratch)
        cdef Py_ssize_t n = <Py_ssize_t>packed[0]
        return NeighbourList(n, packed + 1, <const int32_t*>(packed + 1 + n))
