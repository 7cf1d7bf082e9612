"""The one traversal behind every measure over co-ratings.

This is one row of a sparse matrix product, by Gustavson's method. For each y that the query rated,
every entry of y's CSR row is added to a dense accumulator: the sums of that entry's target. A
subclass says what to add, and how the sums `close` into a similarity.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from ...data._csr cimport CSR
from ...runtime._portable cimport only_doubles, wide
from .._kernel cimport Groups, Kernel, Row
from ._lookahead cimport Lookahead, look_ahead

import numpy as np


def centred(
    CSR csr, const double[::1] row_offsets, const double[::1] column_offsets, double noise
):
    """The ratings less their offsets; what is left of a rating that equals them is exactly 0."""
    result = np.empty(csr.n_entries)
    cdef double[::1] values = result
    cdef Py_ssize_t row, t
    cdef double value
    with nogil:
        for row in range(csr.n_rows):
            for t in range(csr.indptr[row], csr.indptr[row + 1]):
                value = csr.data[t] - (column_offsets[csr.indices[t]] + row_offsets[row])
                values[t] = value if fabs(value) > noise else 0
    return csr.with_data(result)


cdef inline void weigh(
    Pairs pairs, Py_ssize_t n_sums, const double* factors, double* out
) noexcept nogil:
    cdef Py_ssize_t t
    cdef double value
    for t in range(pairs.n):
        value = out[t] * factors[<int32_t>pairs.sums[t * n_sums]]
        # The comparison also turns the NaN of 0 / 0 into 0.
        out[t] = value if fabs(value) <= 1e300 else 0


cdef wide weigh_by_count(
    Pairs pairs, Py_ssize_t n_sums, const double* factors, only_doubles out
) noexcept nogil:
    """The loop vectorises well only with a constant stride."""
    if n_sums == 1:
        weigh(pairs, 1, factors, out)
    elif n_sums == 2:
        weigh(pairs, 2, factors, out)
    elif n_sums == 4:
        weigh(pairs, 4, factors, out)
    else:
        weigh(pairs, n_sums, factors, out)


cdef inline void take_out(
    double* sums, const int32_t* targets, Py_ssize_t n, Py_ssize_t n_sums, only_doubles packed
) noexcept nogil:
    """Gathers those targets' sums, and zeroes them in the accumulator."""
    cdef Py_ssize_t t, part
    cdef double* own
    for t in range(n):
        own = sums + targets[t] * n_sums
        for part in range(n_sums):
            packed[t * n_sums + part], own[part] = own[part], 0


cdef inline Lookahead prefetcher_of(Entries query, CSR y_ratings) noexcept nogil:
    return look_ahead(query.ids, query.n, y_ratings, &y_ratings.indices[0], &y_ratings.data[0])


cdef class CoRatingKernel(Kernel):
    """`factors[c]` multiplies the similarity of a pair with c co-ratings, and is 0 for c = 0.

    Sums are added in the order of the query's CSR row, which must ascend to match Surprise's bits.
    """

    def __init__(
        self, CSR queries not None, CSR y_ratings not None, Groups targets not None, sizes,
        factors, int formula,
    ):
        same_size = queries.n_rows == targets.count
        Kernel.__init__(self, targets if same_size else Groups.singletons(queries.n_rows), targets)
        self.query_ratings, self.y_ratings = queries, y_ratings
        self.sizes, self.factors, self.formula = sizes, factors, formula

    cdef int prepare(self, Py_ssize_t n_sums, Py_ssize_t extra_scratch) except -1:
        """Scratch holds the sums, a sparse row's packed sums and results, and then the extra."""
        self.n_sums = n_sums
        self.own_scratch = self.targets.count * n_sums + self.targets.count // 2 * (n_sums + 1)
        self.n_scratch = self.own_scratch + extra_scratch
        return 0

    cdef void add(
        self, double rating, Py_ssize_t y, Entries entries, double* sums, double* scratch,
        Lookahead* ahead,
    ) noexcept nogil:
        """Adds the entries of y to their targets' sums, given the query's rating of y.

        It must `advance` the prefetcher once for every `STEP` entries, or part of one.
        """
        with gil:
            raise NotImplementedError

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        """Turns sums into similarities. It may write anything for a pair without co-ratings."""
        with gil:
            raise NotImplementedError

    cdef void finish(self, Pairs pairs, double* out) noexcept nogil:
        self.close(pairs, out)
        weigh_by_count(pairs, self.n_sums, &self.factors[0], out)

    cdef Py_ssize_t work(self, Py_ssize_t query) noexcept nogil:
        """How many co-ratings the query has with all targets together."""
        cdef Py_ssize_t t, work = 0
        for t in range(self.query_ratings.indptr[query], self.query_ratings.indptr[query + 1]):
            work += self.y_ratings.size(self.query_ratings.indices[t])
        return work

    cdef void add_dense(self, Py_ssize_t query, double* sums, double* scratch) noexcept nogil:
        cdef Entries own = entries_of(self.query_ratings, query)
        cdef Py_ssize_t t, y
        cdef Lookahead ahead = prefetcher_of(own, self.y_ratings)
        for t in range(own.n):
            y = own.ids[t]
            self.add(own.values[t], y, entries_of(self.y_ratings, y), sums, scratch, &ahead)

    cdef Py_ssize_t add_sparse(
        self, Py_ssize_t query, double* sums, double* scratch, int32_t* support
    ) noexcept nogil:
        """Also writes the targets that share a rating with the query, and returns how many."""
        cdef Py_ssize_t t, y, e, n = 0, n_sums = self.n_sums
        cdef Entries entries, own = entries_of(self.query_ratings, query)
        cdef Lookahead ahead = prefetcher_of(own, self.y_ratings)
        for t in range(own.n):
            y = own.ids[t]
            entries = entries_of(self.y_ratings, y)
            for e in range(entries.n):
                support[n] = entries.ids[e]
                n += sums[entries.ids[e] * n_sums] == 0
            self.add(own.values[t], y, entries, sums, scratch, &ahead)
        return n

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        row.sims = row.buffer
        if self.is_sparse(query):
            self.fill_sparse(query, row)
        else:
            self.fill_dense(query, row)
            row.n_support = -1
        row.n_stale = row.n_support
        if self.surprise_rules and self.selves[query] >= 0:
            (<double*>row.sims)[self.selves[query]] = 1

    cdef void fill_dense(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t n, start = 0
        cdef double* sums
        self.add_dense(query, row.scratch, row.scratch + self.own_scratch)
        while start < self.targets.count:
            n = min(<Py_ssize_t>RUN, self.targets.count - start)
            sums = row.scratch + start * self.n_sums
            self.finish_run(query, start, n, sums, row.buffer)
            memset(sums, 0, n * self.n_sums * sizeof(double))
            start += n

    cdef void fill_sparse(self, Py_ssize_t query, Row row) noexcept nogil:
        """Touches only the targets that share a rating with the query."""
        cdef Py_ssize_t t, n, n_sums = self.n_sums
        cdef double* sums = row.scratch
        cdef double* packed = sums + self.targets.count * n_sums
        cdef double* out = packed + self.targets.count // 2 * n_sums
        cdef int32_t* support = row.support
        row.clear(self.targets.count)
        n = self.add_sparse(query, sums, sums + self.own_scratch, support)
        # Constant widths are worth their branch, as this loop touches every pair.
        if n_sums == 1:
            take_out(sums, support, n, 1, packed)
        elif n_sums == 2:
            take_out(sums, support, n, 2, packed)
        else:
            take_out(sums, support, n, n_sums, packed)
        self.finish(Pairs(query, self.query_ratings.size(query), support, packed, n), out)
        for t in range(n):
            row.buffer[support[t]] = out[t]
        row.n_support = n
