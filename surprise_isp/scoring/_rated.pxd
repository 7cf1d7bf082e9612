cimport cython

from ..data._lists cimport Lists
from ..runtime._select cimport Selector
from ..similarity._kernel cimport Kernel, Row, Rows
from ._scorer cimport Job, Scorer


@cython.final
cdef class Space:
    cdef Row row
    cdef Selector selector
    # For subclasses.
    cdef double[::1] gathered


cdef class RatedScorer(Scorer):
    cdef Lists y_lists
    cdef Rows rows
    cdef Kernel kernel

    cdef void predict(self, const Job* job, Py_ssize_t pair, Space space) noexcept nogil
