"""One side's neighbourhood terms: weighted sums over those that have the rating.

The rows of y hold residuals. A result's `estimate` is the weighted sum, not yet divided.
"""

cimport cython
from libc.stdint cimport int32_t

from ..data._csr cimport CSR
from ..runtime._portable cimport only_doubles, prefetch, wide
from ..runtime._select cimport Selector
from ..scoring._scorer cimport MOST_SINGLE_RESULTS, Job, Result, Rule, Scorer, Trace
from ..similarity._kernel cimport Row, RowCache
from ._paired cimport Paired

import numpy as np

from ..scoring._scorer import TRACE

cpdef enum Source:
    PEARSON
    OVERLAP
    KL

cdef enum:
    LANES = 32


cdef inline double raised(double similarity, int power) noexcept nogil:
    """For a power of 2, 4 or 8."""
    cdef double weight = similarity * similarity
    weight *= weight if power >= 4 else 1
    return weight * (weight if power >= 8 else 1)


cdef inline void add_lanes(
    const double* sims, const double* values, Py_ssize_t n, int power, only_doubles totals,
    only_doubles weights,
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(n):
        totals[lane] += raised(sims[lane], power) * values[lane]
        weights[lane] += raised(sims[lane], power)


cdef wide weighted_sums(
    const double* sims, const double* values, Py_ssize_t n, int power, Result* result
) noexcept nogil:
    """A fixed number of partial sums vectorises, and gives the same bits at any vector width."""
    cdef double totals[LANES]
    cdef double weights[LANES]
    cdef Py_ssize_t start = 0, lane, used = min(n, <Py_ssize_t>LANES)
    for lane in range(used):
        totals[lane] = weights[lane] = 0
    while start < n:
        if power == 2:
            add_lanes(sims + start, values + start, min(n - start, used), 2, totals, weights)
        elif power == 4:
            add_lanes(sims + start, values + start, min(n - start, used), 4, totals, weights)
        else:
            add_lanes(sims + start, values + start, min(n - start, used), 8, totals, weights)
        start += LANES
    result[0] = Result(0, 0, <int32_t>n, 0)
    for lane in range(used):
        result.estimate += totals[lane]
        result.weight += weights[lane]


@cython.final
cdef class PoolScratch:
    cdef Row paired, kl
    cdef Selector selector
    cdef double[::1] gathered


@cython.final
cdef class PoolScorer(Scorer):
    """One result per pool: a (source, power, k, of_biases), where a k of 0 takes every neighbour.

    A pool `of_biases` sums the neighbours' biases in place of their residuals. `selves` is each
    query's own place among the neighbours, or -1. `kl_groups` is each one's place in a row of KL.
    """

    cdef CSR y_ratings
    cdef RowCache paired, kl
    cdef const int32_t[:, ::1] pools
    cdef const int32_t[::1] selves, kl_groups
    cdef const double[::1] biases

    # Pairs with one key share their rows.
    pairs_per_piece = 2048

    def __init__(
        self, pools, list scratches, CSR y_ratings not None, rows, selves, biases, kl_groups
    ):
        if any(pool.power not in (2, 4, 8) for pool in pools):
            raise ValueError("A pool's power must be 2, 4 or 8.")
        Scorer.__init__(self, Rule((np.empty(0),) * 3, 1), [0] * len(pools), scratches)
        self.y_ratings, self.selves, self.biases = y_ratings, selves, biases
        (self.paired, self.kl), self.kl_groups = rows, kl_groups
        self.pools = np.array(pools, np.int32)

    def sort_keys(self, x, _y):
        return x.copy(), self.selves.shape[0]

    cdef object new_scratch(self):
        cdef PoolScratch scratch = PoolScratch()
        scratch.paired, scratch.kl = Row(self.paired.kernel), Row(self.kl.kernel)
        scratch.selector = Selector(self.y_ratings.n_columns)
        scratch.gathered = np.empty(4 * self.y_ratings.n_columns + 1)
        return scratch

    cdef void run(self, const Job* job, scratch) noexcept nogil:
        cdef Py_ssize_t t, pair, start, group
        (<PoolScratch>scratch).paired.reset(job.bulk)
        # The groups of the KL measure do not come in order.
        (<PoolScratch>scratch).kl.reset(False)
        for t in range(job.n):
            pair = job.order[t]
            if t + 1 < job.n:
                start = self.y_ratings.indptr[job.y[job.order[t + 1]]]
                prefetch(&self.y_ratings.indices[0] + start)
                prefetch(&self.y_ratings.data[0] + start)
            self.paired.load(job.x[pair], (<PoolScratch>scratch).paired)
            group = self.kl.kernel.queries.group_of[job.x[pair]]
            if not job.bulk:
                self.kl.load(group, (<PoolScratch>scratch).kl)
            elif (<PoolScratch>scratch).kl.query != group:
                self.kl.kernel.fill(group, (<PoolScratch>scratch).kl)
                (<PoolScratch>scratch).kl.query = group
            self.predict(job, pair, <PoolScratch>scratch)

    cdef void predict(self, const Job* job, Py_ssize_t pair, PoolScratch scratch) noexcept nogil:
        cdef Py_ssize_t y = job.y[pair], n = self.y_ratings.size(y), column, t, used
        cdef const int32_t* neighbours = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const double* residuals = &self.y_ratings.data[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kl_groups[0]
        cdef const Paired* paired = <const Paired*>scratch.paired.sims
        cdef const double* kl = scratch.kl.sims
        cdef int32_t itself = self.selves[job.x[pair]], other
        cdef double* sims = &scratch.gathered[0]
        cdef double* chosen = sims + 3 * n
        cdef double* keys = scratch.selector.keys
        cdef int32_t* places = scratch.selector.ids
        cdef const double* values
        cdef const double* used_sims
        cdef Trace* traces = job.traces
        for t in range(n):
            other = neighbours[t]
            sims[PEARSON * n + t] = paired[other].pearson
            sims[OVERLAP * n + t] = paired[other].overlap
            sims[KL * n + t] = kl[group_of[other]]
            if other == itself:
                sims[PEARSON * n + t] = sims[OVERLAP * n + t] = sims[KL * n + t] = 0

        for column in range(self.n_ks):
            used, used_sims, values = n, sims + self.pools[column, 0] * n, residuals
            if self.pools[column, 2]:
                for t in range(n):
                    keys[t], places[t] = used_sims[t], <int32_t>t
                used = scratch.selector.best(n, self.pools[column, 2], 0)
                used_sims, values = keys, chosen
                for t in range(used):
                    chosen[t] = residuals[places[t]]
            elif self.pools[column, 3]:
                values = chosen
                for t in range(n):
                    chosen[t] = self.biases[neighbours[t]]
            weighted_sums(
                used_sims, values, used, self.pools[column, 1],
                job.results + pair * self.n_ks + column,
            )
            for t in range(used if traces != NULL else 0):
                traces[0] = Trace(
                    used_sims[t], raised(used_sims[t], self.pools[column, 1]), 0, values[t],
                    neighbours[places[t] if self.pools[column, 2] else t], 0,
                )
                traces += 1

    def traces(self, int32_t x, int32_t y):
        """Each pool's neighbours, for known ids."""
        found = np.zeros(self.n_ks * self.y_ratings.size(y) + 1, TRACE)
        cdef Trace[::1] room = found
        cdef Result results[MOST_SINGLE_RESULTS]
        cdef Py_ssize_t column
        self.one(x, y, results, &room[0])
        ends = np.cumsum([results[column].used for column in range(self.n_ks)])
        return np.split(found, ends)[:self.n_ks]
