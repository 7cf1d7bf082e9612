"""Software prefetch for the CSR rows of the y's that a query rated.

Those rows lie too far apart for the hardware prefetcher. A cursor keeps `STEPS_AHEAD` steps ahead
of the reader, who advances it once for every `STEP` entries. That pace avoids bursts, which stall.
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
    const int32_t* ys, Py_ssize_t n, CSR rows, const int32_t* ids, const double* values
) noexcept nogil:
    cdef Lookahead ahead = Lookahead(ys, ys + n, &rows.indptr[0], ids, values, 0, 0)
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
