cimport cython
from libc.math cimport rint
from libc.stdint cimport int32_t, uint64_t


cdef struct Entry:
    double key
    int32_t id


@cython.final
cdef class Selector:
    cdef double* keys
    cdef int32_t* ids
    cdef Entry* spare
    cdef uint64_t random

    cdef Py_ssize_t best(self, Py_ssize_t n, Py_ssize_t k, double floor) noexcept nogil
    cdef Py_ssize_t keep(self, Py_ssize_t n, Py_ssize_t k, double floor) noexcept nogil


cdef inline double rounded_key(double similarity) noexcept nogil:
    """Orders similarities at 12 decimals, so that rounding noise never picks a neighbour."""
    return rint(similarity * 1e12)


ctypedef fused key_type:
    int32_t
    double


cdef Py_ssize_t find_places(
    const key_type* keys, Py_ssize_t n, key_type bound, bint above, int32_t* places
) noexcept nogil
