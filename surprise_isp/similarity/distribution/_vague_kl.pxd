cimport cython

from .._kernel cimport Kernel


cdef struct Query:
    double q[4]
    double self_information  # sum q log2 q
    double mass  # sum q
    double count
    double log_count


@cython.final
cdef class VagueKernel(Kernel):
    cdef readonly bint alpha
    cdef double delta
    cdef const double[:, ::1] query_table, target_table
    cdef const double[::1] target_shares

    cdef Query describe(self, Py_ssize_t query) noexcept nogil
    cdef Py_ssize_t peak(self, const Query* query) noexcept nogil


cdef inline double divergence(
    const Query* a, const double* logs, Py_ssize_t stride
) noexcept nogil:
    """Without alpha. `logs` points at the first of a target's four log2 q."""
    return a.self_information - (
        a.q[0] * logs[0] + a.q[1] * logs[stride] + a.q[2] * logs[2 * stride]
        + a.q[3] * logs[3 * stride]
    )
