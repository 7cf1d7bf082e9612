from libc.stdint cimport int32_t

ctypedef fused key:
    int32_t
    double


cdef Py_ssize_t list_places(
    const key* keys, Py_ssize_t n, key bound, bint above, int32_t* places
) noexcept nogil
