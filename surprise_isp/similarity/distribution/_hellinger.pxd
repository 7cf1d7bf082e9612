cimport cython
from libc.stdint cimport int32_t

from ._histograms cimport Histograms
from .._kernel cimport Kernel, Row


@cython.final
cdef class RootTiles:
    cdef Histograms histograms
    cdef float[:, :, ::1] tiles
    cdef float[::1] squares


@cython.final
cdef class HellingerKernel(Kernel):
    cdef Histograms a, b
    cdef RootTiles roots
    cdef double divergence_per_distance

    cdef void focus_on(self, Py_ssize_t query, Row row) noexcept nogil
    cdef void expect(self, Py_ssize_t target) noexcept nogil
    cdef double exact(self, Py_ssize_t target, Row row) noexcept nogil
    cdef double ceiling(self, int32_t distance) noexcept nogil
    cdef int32_t reach(self, double similarity) noexcept nogil
