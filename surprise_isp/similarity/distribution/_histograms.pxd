cimport cython

from ...data._csr cimport CSR
from ...runtime._portable cimport keep_turns_apart
from .._kernel cimport Groups

cdef enum:
    TILE = 32  # Targets whose sums stay in registers.


@cython.final
cdef class Histograms:
    cdef readonly Groups groups
    cdef readonly CSR shares
    cdef readonly double delta
    cdef double[::1] excess, logs, own
    cdef double[:, :, ::1] tiles

    cdef inline void compare_with_tile(
        self, Py_ssize_t query, Histograms targets, Py_ssize_t tile, double* out
    ) noexcept nogil:
        cdef double cross[TILE]
        cdef const double* lines = &targets.tiles[tile, 0, 0]
        cdef const double* own = &targets.own[tile * TILE]
        cdef const double* line
        cdef double excess, logarithm, query_own = self.own[query]
        cdef Py_ssize_t t, lane
        for lane in range(TILE):
            cross[lane] = 0
        for t in range(self.shares.indptr[query], self.shares.indptr[query + 1]):
            line = lines + <Py_ssize_t>self.shares.indices[t] * 2 * TILE
            excess, logarithm = self.excess[t], self.logs[t]
            keep_turns_apart()
            for lane in range(TILE):
                cross[lane] += cross_term(excess, logarithm, line[lane], line[TILE + lane])
        for lane in range(TILE):
            out[lane] = similarity_of(query_own, own[lane], cross[lane])


cdef inline double cross_term(double e_a, double l_a, double e_b, double l_b) noexcept nogil:
    return e_a * l_b + l_a * e_b


cdef inline double similarity_of(double own_a, double own_b, double cross) noexcept nogil:
    return 1 / (1 + (own_a + own_b - cross) / 2)
