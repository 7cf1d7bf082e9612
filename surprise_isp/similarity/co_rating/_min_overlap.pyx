"""Any measure's rows, with 0 for the pairs that have too few co-ratings."""

from libc.stdint cimport int32_t

from ...runtime._portable cimport only_doubles, wide
from .._kernel cimport Row, RowCache
from ._sums cimport CountKernel


cdef wide keep_where_set(const double* sims, Py_ssize_t n, only_doubles counts) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        counts[t] = sims[t] * (1.0 if counts[t] != 0 else 0.0)


cdef class MinOverlapKernel(CountKernel):
    """`factors` is 0 for the counts that are too low."""

    cdef RowCache rows

    def __init__(self, tuple arguments, RowCache rows not None):
        super().__init__(*arguments)
        self.rows, self.inner = rows, rows.kernel
        self.selves, self.surprise_rules = self.inner.selves, self.inner.surprise_rules

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        CountKernel.fill(self, query, row)
        cdef Py_ssize_t t, n = self.targets.count if row.n_support < 0 else row.n_support
        cdef const int32_t* ids = &self.targets.member[0] if row.n_support < 0 else row.support
        cdef const int32_t* group_of = &self.inner.targets.group_of[0]
        cdef bint any_left = False
        for t in range(n):
            if row.buffer[ids[t]] != 0:
                any_left = True
                break
        if not any_left:
            return
        row.inner.reset(False)
        self.rows.load(self.inner.queries.group_of[query], row.inner)
        cdef const double* sims = row.inner.sims
        if row.n_support < 0 and self.inner.targets.are_ids:
            keep_where_set(sims, n, row.buffer)
            return
        for t in range(n):
            row.buffer[ids[t]] = sims[group_of[ids[t]]] * (row.buffer[ids[t]] != 0)
