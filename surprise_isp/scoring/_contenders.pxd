from libc.stdint cimport int32_t

cdef enum:
    LARGEST_K = 24  # For a larger k, the bound lets too many through.
    PADDING = 64

cdef Py_ssize_t contenders(
    double* sims, Py_ssize_t n, Py_ssize_t k, int32_t* places
) noexcept nogil
