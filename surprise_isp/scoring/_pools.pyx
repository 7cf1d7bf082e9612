"""ISPPlus's raw material: weighted sums over those that have the rating, several from one row.

The lists of y hold residuals. A result's `estimate` is the weighted sum, not yet divided.
"""

cimport cython
from libc.stdint cimport int32_t

from ..data._lists cimport Lists
from ..runtime._portable cimport wide
from ..runtime._select cimport rounded_key
from ..similarity._kernel cimport Rows
from ._rated cimport RatedScorer, Space
from ._scorer cimport MOST_SINGLE_RESULTS, Evidence, Job, Result, Rule

import numpy as np

from ._scorer import EVIDENCE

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

    def __init__(self, pools, list spaces, Lists y_lists, Rows rows, biases):
        nothing = np.empty(0)
        RatedScorer.__init__(self, Rule((nothing,) * 3, 1), [0] * len(pools), spaces, y_lists, rows)
        self.pools, self.biases = np.array(pools, np.int32), biases

    cdef object new_space(self):
        cdef Space space = RatedScorer.new_space(self)
        space.gathered = np.empty(2 * self.y_lists.n_columns)
        return space

    cdef void predict(self, const Job* job, Py_ssize_t pair, Space space) noexcept nogil:
        cdef Py_ssize_t y = job.y[pair], n = self.y_lists.size(y), column, t, used
        cdef const int32_t* neighbours = &self.y_lists.columns[0] + self.y_lists.starts[y]
        cdef const double* residuals = &self.y_lists.values[0] + self.y_lists.starts[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const double* row = space.row.sims
        cdef int32_t itself = self.kernel.selves[job.x[pair]]
        cdef double* sims = &space.gathered[0]
        cdef double* chosen = sims + n
        cdef double* keys = space.selector.keys
        cdef int32_t* places = space.selector.ids
        cdef const double* values
        cdef const double* used_sims
        cdef Evidence* evidence = job.evidence
        for t in range(n):
            sims[t] = row[group_of[neighbours[t]]]
        for t in range(n):
            sims[t] = max(sims[t], 0.0) if neighbours[t] != itself else 0

        for column in range(self.n_ks):
            used, used_sims, values = n, sims, residuals
            if self.pools[column, 1]:
                for t in range(n):
                    keys[t], places[t] = rounded_key(sims[t]), <int32_t>t
                used = space.selector.best(n, self.pools[column, 1], 0)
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
            for t in range(used if evidence != NULL else 0):
                evidence[0] = Evidence(
                    used_sims[t], raised(used_sims[t], self.pools[column, 0]), 0, values[t],
                    neighbours[places[t] if self.pools[column, 1] else t], 0,
                )
                evidence += 1

    def sums(self, int32_t x, int32_t y):
        """Each pool's (weighted sum, weight), for known ids."""
        cdef Result results[MOST_SINGLE_RESULTS]
        cdef Py_ssize_t column
        self.one(x, y, results, NULL)
        return [(results[column].estimate, results[column].weight) for column in range(self.n_ks)]

    def evidence(self, int32_t x, int32_t y):
        """Each pool's neighbours, for known ids."""
        found = np.zeros(self.n_ks * self.y_lists.size(y) + 1, EVIDENCE)
        cdef Evidence[::1] room = found
        cdef Result results[MOST_SINGLE_RESULTS]
        cdef Py_ssize_t column
        self.one(x, y, results, &room[0])
        ends = np.cumsum([results[column].used for column in range(self.n_ks)])
        return np.split(found, ends)[:self.n_ks]
