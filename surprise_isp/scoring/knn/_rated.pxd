from libc.stdint cimport int32_t

from ...data._csr cimport CSR
from ...runtime._select cimport Selector
from ...similarity._kernel cimport Kernel, Row, RowCache
from .._scorer cimport Job, Scorer


cdef struct Chosen:
    double similarity
    const double* rating
    Py_ssize_t neighbour


cdef class RatedScratch:
    # Room for the neighbours of two pairs.
    cdef Chosen* chosen
    cdef Row row
    cdef Selector selector
    cdef int32_t[::1] coarse_keys


cdef class RatedScorer(Scorer):
    cdef CSR y_ratings
    cdef RowCache rows
    cdef Kernel kernel

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil
    cdef Py_ssize_t candidates(
        self, const int32_t* columns, Py_ssize_t n, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil
    cdef void round_keys(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t n, RatedScratch scratch
    ) noexcept nogil
    cdef Py_ssize_t pick(
        self, Py_ssize_t x, Py_ssize_t y, Chosen* chosen, RatedScratch scratch
    ) noexcept nogil
    cdef void average(
        self, const Job* job, Py_ssize_t pair, const Chosen* chosen, Py_ssize_t n
    ) noexcept nogil
