from ._traversal cimport CoRatingKernel
from ._grid cimport Grid
from .._kernel cimport Row
from ._tally cimport Tally


cdef class SumsKernel(CoRatingKernel):
    cdef Grid grid
    cdef Tally tally

    cdef void fill_from_grid(self, Py_ssize_t query, Row row) noexcept nogil
    cdef void fill_from_tally(self, Py_ssize_t query, Row row) noexcept nogil
