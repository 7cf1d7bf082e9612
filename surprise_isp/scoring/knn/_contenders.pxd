from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

cdef enum:
    LARGEST_K = 96  # For a larger k, the bound lets too many through.
    PADDING = 128


cdef inline int32_t coarse_key(const double* similarity) noexcept nogil:
    """The upper half of its bits. That orders positive numbers, and is 0 or less for the rest."""
    cdef int64_t bits
    memcpy(&bits, similarity, sizeof(double))
    return <int32_t>(bits >> 32)


cdef Py_ssize_t contenders(
    int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t* places
) noexcept nogil
