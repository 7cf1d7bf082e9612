from .._kernel cimport Row
from ._traversal cimport CoRatingKernel


cpdef enum Formula:
    PLAIN
    JACCARD
    RELEVANT_JACCARD
    OVERLAP_COSINE
    TRIANGLE


cdef class SumsKernel(CoRatingKernel):
    # A `Grid`, a `Tally` or None.
    cdef object shortcut
    cdef bint has_grid

    cdef void fill_from_grid(self, Py_ssize_t query, Row row) noexcept nogil
    cdef void fill_from_tally(self, Py_ssize_t query, Row row) noexcept nogil


cdef class CountKernel(SumsKernel):
    pass
