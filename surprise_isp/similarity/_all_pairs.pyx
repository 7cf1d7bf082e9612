"""BCF and KLCF, which sum over every pair of two users' ratings, co-rated or not."""

from libc.math cimport exp
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..data._csr cimport CSR
from ..runtime._portable cimport only_doubles, wide
from ._heuristics cimport proximity_and_significance, rating_preference, sigmoid
from ._kernel cimport Kernel, Row
from ._sums cimport CountKernel

import numpy as np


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


cdef wide add_singularities(
    only_doubles out, double weight, double scale, const double* kl, const double* exponentials,
    Py_ssize_t n,
) noexcept nogil:
    """1 - sigmoid(|t|) is min(1, e) / (1 + e) for e = exp(t), and here e factorises."""
    cdef Py_ssize_t j
    cdef double e
    for j in range(n):
        e = scale * exponentials[j]
        out[j] += weight * kl[j] * min(1.0, e) / (1 + e)


cdef class KlcfKernel(CountKernel):
    """Sums the query's ratings into a table by level and y, and each target's cells of that.

    `inner` is the KL measure between the y's. The lists hold each rating's level.
    """

    cdef CSR target_ratings
    cdef const double[::1] levels, y_means, exponentials
    cdef const double[:, ::1] query_moments, target_moments
    cdef double middle

    def __init__(
        self, tuple arguments, CSR targets not None, Kernel between_y not None, levels, y_means,
        tuple moments, double middle,
    ):
        super().__init__(*arguments)
        self.target_ratings, self.inner = targets, between_y
        self.levels, self.y_means, self.middle = levels, y_means, middle
        self.exponentials = np.exp((middle - y_means) / 2)
        self.query_moments, self.target_moments = moments
        self.prepare(1, self.targets.count + (1 + len(levels)) * len(y_means))

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t n_y = self.y_means.shape[0], b, t
        cdef double* out = row.scratch + self.own_scratch
        cdef double* table = out + self.targets.count + n_y
        cdef const int32_t* columns = &self.target_ratings.indices[0]
        cdef const double* codes = &self.target_ratings.data[0]
        cdef double total
        self.fill_table(query, row.inner, out + self.targets.count, table)
        CountKernel.fill(self, query, row)
        for b in range(self.targets.count):
            total = 0
            for t in range(self.target_ratings.indptr[b], self.target_ratings.indptr[b + 1]):
                total += table[<Py_ssize_t>codes[t] * n_y + columns[t]]
            out[b] = total * sigmoid(row.sims[b] / self.query_ratings.size(query)) * (
                rating_preference(&self.query_moments[query, 0], &self.target_moments[b, 0])
            )
        row.sims, row.n_support = out, -1

    cdef void fill_table(
        self, Py_ssize_t query, Row kl_row, double* kl, double* table
    ) noexcept nogil:
        cdef Py_ssize_t n_y = self.y_means.shape[0], t, i, j, level
        cdef const int32_t* group_of = &self.inner.targets.group_of[0]
        cdef double a, b
        memset(table, 0, self.levels.shape[0] * n_y * sizeof(double))
        for t in range(self.query_ratings.indptr[query], self.query_ratings.indptr[query + 1]):
            i = self.query_ratings.indices[t]
            a = self.levels[<Py_ssize_t>self.query_ratings.data[t]]
            self.inner.fill(group_of[i], kl_row)
            for j in range(n_y):
                kl[j] = kl_row.sims[group_of[j]]
            for level in range(self.levels.shape[0]):
                b = self.levels[level]
                add_singularities(
                    table + level * n_y,
                    proximity_and_significance(a, b, self.middle),
                    exp((a - self.y_means[i] + b - self.middle) / 2),
                    kl,
                    &self.exponentials[0],
                    n_y,
                )
