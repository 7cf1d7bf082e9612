"""BCF, which sums over every pair of two users' ratings, co-rated or not."""

from libc.string cimport memcpy

from ...runtime._portable cimport only_doubles, wide
from .._kernel cimport Row
from ..co_rating._sums cimport CountKernel


cdef wide add_scaled(
    only_doubles out, double scale, const double* row, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] += scale * row[t]


cdef class BcfKernel(CountKernel):
    """Jaccard, plus the dot product of two profiles that have one row per rating level."""

    cdef const double[:, ::1] query_profiles, target_profiles

    def __init__(self, tuple arguments, query_profiles, target_profiles):
        super().__init__(*arguments)
        self.query_profiles, self.target_profiles = query_profiles, target_profiles
        self.prepare(1, self.targets.count)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef double* out = row.scratch + self.own_scratch
        cdef Py_ssize_t level, n = self.targets.count
        CountKernel.fill(self, query, row)
        memcpy(out, row.sims, n * sizeof(double))
        for level in range(self.query_profiles.shape[0]):
            add_scaled(out, self.query_profiles[level, query], &self.target_profiles[level, 0], n)
        row.sims, row.n_support = out, -1
