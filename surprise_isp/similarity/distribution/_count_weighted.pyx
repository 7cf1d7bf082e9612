"""Divergences between rating histograms that also weigh how many ratings each side has."""

from libc.math cimport exp, log
from libc.stdint cimport int32_t
from libc.string cimport memset

from ...runtime._portable cimport only_doubles, wide
from .._kernel cimport Groups, Kernel, Row
from ..co_rating._sums cimport CountKernel

import numpy as np

cdef double LN_2 = 0.6931471805599453


cdef class Weights:
    """Each group's number of ratings, and by level and group a value and its logarithm."""

    cdef Groups groups
    cdef const double[::1] counts
    cdef const double[:, ::1] values
    cdef double[:, ::1] logs

    def __init__(self, Groups groups not None, counts, values):
        cdef Py_ssize_t level, group
        self.groups, self.counts, self.values = groups, counts, np.ascontiguousarray(values.T)
        self.logs = np.empty_like(self.values)
        # NumPy's logarithm depends on the processor's vector width.
        for level in range(self.values.shape[0]):
            for group in range(groups.count):
                self.logs[level, group] = log(self.values[level, group])


cdef class WeightsKernel(Kernel):
    cdef Weights a, b

    def __init__(self, Weights queries not None, Weights targets not None):
        Kernel.__init__(self, queries.groups, targets.groups)
        self.a, self.b = queries, targets


cdef wide add_level(
    double value, double logarithm, const double* values, const double* logs, Py_ssize_t n,
    only_doubles out,
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] += (value - values[t]) * (logarithm - logs[t])


cdef wide close_weighted_kl(
    double count, const double* counts, Py_ssize_t n, only_doubles out
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] = 1 / (1 + out[t] / (2 * LN_2 * (count + counts[t])))


cdef class WeightedKLKernel(WeightsKernel):
    """With values w = n q, D(a,b) + D(b,a) = sum (w_a - w_b) log2(w_a / w_b) / (n_a + n_b)."""

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t level, n = self.targets.count
        memset(row.buffer, 0, n * sizeof(double))
        for level in range(self.b.values.shape[0]):
            add_level(
                self.a.values[level, query], self.a.logs[level, query], &self.b.values[level, 0],
                &self.b.logs[level, 0], n, row.buffer,
            )
        close_weighted_kl(self.a.counts[query], &self.b.counts[0], n, row.buffer)
        row.sims, row.n_support = row.buffer, -1


cdef class AlphaKernel(WeightsKernel):
    """Values are the shares p. The divergence's 1 - sum p_a^alpha p_b^(1 - alpha) is summed as
    sum p_b (1 - (p_a / p_b)^alpha), which is exactly 0 for equal histograms.
    """

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t level, t
        cdef double alpha, share, total, count = self.a.counts[query]
        for t in range(self.targets.count):
            alpha, total = count / (count + self.b.counts[t]), 0
            for level in range(self.b.values.shape[0]):
                share = self.b.values[level, t]
                if share > 0 and self.a.values[level, query] > 0:
                    share *= 1 - exp(alpha * (self.a.logs[level, query] - self.b.logs[level, t]))
                total += share
            row.buffer[t] = 1 / (1 + total / (alpha * (1 - alpha))) if 0 < alpha < 1 else 0
        row.sims, row.n_support = row.buffer, -1


cdef wide weigh(
    const double* sims, const int32_t* group_of, const double* jaccards, Py_ssize_t n,
    only_doubles out,
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] = (1 + jaccards[t]) / 2 * sims[group_of[t]]


cdef class JaccardWeightedKernel(CountKernel):
    """(1 + Jaccard) / 2 times the similarity of the inner kernel."""

    def __init__(self, tuple arguments, Kernel inner not None):
        super().__init__(*arguments)
        self.inner = inner
        self.prepare(1, self.targets.count)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef double* out = row.scratch + self.own_scratch
        self.inner.fill(self.inner.queries.group_of[query], row.inner)
        CountKernel.fill(self, query, row)
        weigh(row.inner.sims, &self.inner.targets.group_of[0], row.sims, self.targets.count, out)
        row.sims, row.n_support = out, -1
