"""Rows of the vague-set KL similarity. Logarithms are taken once per group, outside the loops."""

cimport cython
from libc.math cimport log2
from libc.stdint cimport int64_t

from ..data._lists cimport Lists
from ..runtime._portable cimport only_doubles, wide
from ._kernel cimport Groups, Kernel, Row

import numpy as np

cdef enum:
    # Rows of a table with one column per group: four of log2 q, and then these.
    COUNT = 4
    LOG_COUNT = 5
    Q = 6
    N_ROWS = 10


def count_likes(Lists lists, const double[::1] column_means, double margin):
    result = np.zeros(lists.n_rows, np.int64)
    cdef int64_t[::1] likes = result
    cdef int64_t count
    cdef Py_ssize_t row, t
    with nogil:
        for row in range(lists.n_rows):
            count = 0
            for t in range(lists.starts[row], lists.starts[row + 1]):
                count += lists.values[t] > column_means[lists.columns[t]] + margin
            likes[row] = count
    return result


def vague_table(const double[::1] shares, const int64_t[::1] counts, double delta):
    """The smoothed vague set of each share of likes, with its logarithms."""
    result = np.empty((N_ROWS, shares.shape[0]))
    cdef double[:, ::1] table = result
    cdef double vector[4]
    cdef double p
    cdef Py_ssize_t group, part
    for group in range(shares.shape[0]):
        p = shares[group]
        vector[:] = [p * p, (1 - p) * (1 - p), 2 * p * (1 - p), p]
        for part in range(4):
            table[Q + part, group] = (delta + vector[part]) / (1 + 4 * delta)
            table[part, group] = log2(table[Q + part, group])
        table[COUNT, group] = <double>counts[group]
        table[LOG_COUNT, group] = log2(table[COUNT, group])
    return result


cdef wide fill_plain(Query a, const double* table, Py_ssize_t n, only_doubles out) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(n):
        out[b] = 1 / (1 + divergence(&a, table + b, n))


cdef wide fill_alpha(Query a, const double* table, Py_ssize_t n, only_doubles out) noexcept nogil:
    cdef Py_ssize_t b
    cdef double unweighted, both
    for b in range(n):
        unweighted = divergence(&a, table + b, n)
        unweighted += a.mass * (a.log_count - table[LOG_COUNT * n + b])
        # 1 / (1 + w D) for w = n_a / (n_a + n_b), in one division.
        both = a.count + table[COUNT * n + b]
        out[b] = both / (both + a.count * unweighted)


@cython.final
cdef class VagueKernel(Kernel):
    """Each side is its groups, their shares of likes and their `vague_table`."""

    def __init__(self, tuple queries, tuple targets, bint alpha, double delta):
        cdef Groups query_groups, target_groups
        query_groups, _, self.query_table = queries
        target_groups, self.target_shares, self.target_table = targets
        Kernel.__init__(self, query_groups, target_groups)
        self.alpha, self.delta = alpha, delta
        self.cheap = True

    cdef Query describe(self, Py_ssize_t query) noexcept nogil:
        cdef Query a
        cdef Py_ssize_t part
        a.self_information = a.mass = 0
        for part in range(4):
            a.q[part] = self.query_table[Q + part, query]
            a.self_information += a.q[part] * self.query_table[part, query]
            a.mass += a.q[part]
        a.count = self.query_table[COUNT, query]
        a.log_count = self.query_table[LOG_COUNT, query]
        return a

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef const double* table = &self.target_table[0, 0]
        if self.alpha:
            fill_alpha(self.describe(query), table, self.targets.count, row.buffer)
        else:
            fill_plain(self.describe(query), table, self.targets.count, row.buffer)
        row.sims = row.buffer
        row.n_support = -1

    cdef Py_ssize_t peak(self, const Query* a) noexcept nogil:
        """Without alpha: the first target group at which the similarity no longer rises.

        The groups then ascend by their share of likes, and the similarity rises to one peak and
        falls. The search follows the derivative, since near the peak differences are only noise.
        """
        cdef Py_ssize_t low = 0, high = self.targets.count, middle
        cdef double p, rest, slope
        while low < high:
            middle = (low + high) // 2
            p = self.target_shares[middle]
            rest = 1 - p
            slope = (
                a.q[0] * 2 * p / (self.delta + p * p)
                - a.q[1] * 2 * rest / (self.delta + rest * rest)
                + a.q[2] * (2 - 4 * p) / (self.delta + 2 * p * rest)
                + a.q[3] / (self.delta + p)
            )
            if slope > 0:
                low = middle + 1
            else:
                high = middle
        return low
