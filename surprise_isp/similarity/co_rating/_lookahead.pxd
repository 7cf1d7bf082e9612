"""A cursor that runs ahead through the lists of a query's y's, and asks memory for them.

The lists lie too far apart for the CPU to foresee. Asking at the pace of reading, one step for
every `STEP` entries, keeps memory busy without making the reader wait.
"""

from libc.stdint cimport int32_t, int64_t

from ...data._csr cimport CSR
from ...runtime._portable cimport prefetch

cdef enum:
    STEP = 16
    STEPS_AHEAD = 32


cdef struct Lookahead:
    const int32_t* ys
    const int32_t* ys_end
    const int64_t* indptr
    const int32_t* ids
    # NULL if the reader needs none.
    const double* values
    Py_ssize_t place, stop


cdef inline Lookahead look_ahead(
    const int32_t* ys, Py_ssize_t n, CSR lists, const int32_t* ids, const double* values
) noexcept nogil:
    cdef Lookahead ahead = Lookahead(ys, ys + n, &lists.indptr[0], ids, values, 0, 0)
    cdef Py_ssize_t _step
    for _step in range(STEPS_AHEAD):
        advance(&ahead)
    return ahead


cdef inline void advance(Lookahead* ahead) noexcept nogil:
    if ahead.place >= ahead.stop:
        if ahead.ys == ahead.ys_end:
            return
        if ahead.ys + 4 < ahead.ys_end:
            prefetch(ahead.indptr + ahead.ys[4])
        ahead.place, ahead.stop = ahead.indptr[ahead.ys[0]], ahead.indptr[ahead.ys[0] + 1]
        ahead.ys += 1
    prefetch(ahead.ids + ahead.place)
    if ahead.values != NULL:
        prefetch(ahead.values + ahead.place)
        prefetch(ahead.values + ahead.place + 8)
    ahead.place += STEP
