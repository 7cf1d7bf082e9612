"""ISPPlus's raw material: weighted sums over those that have the rating, several from one row.

The lists of y hold residuals. A result's `estimate` is the weighted sum, not yet divided.
"""

cimport cython
from libc.stdint cimport int32_t

from ..data._csr cimport CSR
from ..runtime._portable cimport wide
from ..runtime._select cimport rounded_key
from ..similarity._kernel cimport RowCache
from ._rated cimport RatedScorer, RatedScratch
from ._scorer cimport MOST_SINGLE_RESULTS, Trace, Job, Result, Rule

import numpy as np

from ._scorer import TRACE

cdef enum:
    LANES = 8


cdef inline double raised(double similarity, int power) noexcept nogil:
    """For a power of 2, 4 or 8."""
    cdef double weight = similarity * similarity
    weight *= weight if power >= 4 else 1
    return weight * (weight if power >= 8 else 1)


cdef wide weighted_sums(
    const double* sims, const double* values, Py_ssize_t n, int power, Result* result
) noexcept nogil:
    """A fixed number of partial sums vectorises, and gives the same bits at any vector width."""
    cdef double totals[LANES]
    cdef double weights[LANES]
    cdef double weight
    cdef Py_ssize_t t, lane, whole = n // LANES
    for lane in range(LANES):
        totals[lane] = weights[lane] = 0
    for t in range(whole):
        for lane in range(LANES):
            weight = raised(sims[t * LANES + lane], power)
            totals[lane] += weight * values[t * LANES + lane]
            weights[lane] += weight
    result[0] = Result(0, 0, <int32_t>n, 0)
    for t in range(whole * LANES, n):
        result.estimate += raised(sims[t], power) * values[t]
        result.weight += raised(sims[t], power)
    for lane in range(LANES):
        result.estimate += totals[lane]
        result.weight += weights[lane]


@cython.final
cdef class PoolScorer(RatedScorer):
    """One result per pool: a (power, k, of_biases), where a k of 0 takes every neighbour.

    A pool `of_biases` sums the neighbours' biases in place of their residuals.
    """

    cdef const int32_t[:, ::1] pools
    cdef const double[::1] biases

    def __init__(self, pools, list scratches, CSR y_ratings, RowCache rows, biases):
        nothing = np.empty(0)
        rule = Rule((nothing,) * 3, 1)
        RatedScorer.__init__(self, rule, [0] * len(pools), scratches, y_ratings, rows)
        self.pools, self.biases = np.array(pools, np.int32), biases

    cdef object new_scratch(self):
        cdef RatedScratch scratch = RatedScorer.new_scratch(self)
        scratch.gathered = np.empty(2 * self.y_ratings.n_columns)
        return scratch

    cdef void predict(self, const Job* job, Py_ssize_t pair, RatedScratch scratch) noexcept nogil:
        cdef Py_ssize_t y = job.y[pair], n = self.y_ratings.size(y), column, t, used
        cdef const int32_t* neighbours = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const double* residuals = &self.y_ratings.data[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const double* row = scratch.row.sims
        cdef int32_t itself = self.kernel.selves[job.x[pair]]
        cdef double* sims = &scratch.gathered[0]
        cdef double* chosen = sims + n
        cdef double* keys = scratch.selector.keys
        cdef int32_t* places = scratch.selector.ids
        cdef const double* values
        cdef const double* used_sims
        cdef Trace* traces = job.traces
        for t in range(n):
            sims[t] = row[group_of[neighbours[t]]]
        for t in range(n):
            sims[t] = max(sims[t], 0.0) if neighbours[t] != itself else 0

        for column in range(self.n_ks):
            used, used_sims, values = n, sims, residuals
            if self.pools[column, 1]:
                for t in range(n):
                    keys[t], places[t] = rounded_key(sims[t]), <int32_t>t
                used = scratch.selector.best(n, self.pools[column, 1], 0)
                used_sims, values = keys, chosen
                for t in range(used):
                    keys[t], chosen[t] = sims[places[t]], residuals[places[t]]
            elif self.pools[column, 2]:
                values = chosen
                for t in range(n):
                    chosen[t] = self.biases[neighbours[t]]
            weighted_sums(
                used_sims, values, used, self.pools[column, 0],
                job.results + pair * self.n_ks + column,
            )
            for t in range(used if traces != NULL else 0):
                traces[0] = Trace(
                    used_sims[t], raised(used_sims[t], self.pools[column, 0]), 0, values[t],
                    neighbours[places[t] if self.pools[column, 1] else t], 0,
                )
                traces += 1

    def sums(self, int32_t x, int32_t y):
        """Each pool's (weighted sum, weight), for known ids."""
        cdef Result results[MOST_SINGLE_RESULTS]
        cdef Py_ssize_t column
        self.one(x, y, results, NULL)
        return [(results[column].estimate, results[column].weight) for column in range(self.n_ks)]

    def traces(self, int32_t x, int32_t y):
        """Each pool's neighbours, for known ids."""
        found = np.zeros(self.n_ks * self.y_ratings.size(y) + 1, TRACE)
        cdef Trace[::1] room = found
        cdef Result results[MOST_SINGLE_RESULTS]
        cdef Py_ssize_t column
        self.one(x, y, results, &room[0])
        ends = np.cumsum([results[column].used for column in range(self.n_ks)])
        return np.split(found, ends)[:self.n_ks]
