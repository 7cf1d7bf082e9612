cimport cython

from ..data._csr cimport CSR
from ..runtime._select cimport Selector
from ..similarity._kernel cimport Kernel, Row, RowCache
from ._scorer cimport Job, Scorer


@cython.final
cdef class RatedScratch:
    cdef Row row
    cdef Selector selector
    # For subclasses.
    cdef double[::1] gathered


cdef class RatedScorer(Scorer):
    cdef CSR y_ratings
    cdef RowCache rows
    cdef Kernel kernel

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil
    cdef void predict(self, const Job* job, Py_ssize_t pair, RatedScratch scratch) noexcept nogil
