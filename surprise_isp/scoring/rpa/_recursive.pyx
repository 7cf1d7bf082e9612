"""The steps of the recursive rule, each over all the pairs of one level.

Until `close_sums`, a result's `estimate` is the weighted sum of deviations, not yet divided.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ...data._csr cimport CSR
from ...runtime._portable cimport allow_interrupt, prefetch
from ...similarity._kernel cimport RowCache
from ..knn._rated cimport RatedScorer, RatedScratch
from .._scorer cimport Job, Result, Rule, Trace

import numpy as np

from .._scorer import TRACE

cdef enum:
    NONE = -1
    RATED = -2
    SHORT_ROW = 16384


@cython.final
cdef class DirectScorer(RatedScorer):
    """Sums over the nearest others that have the rating: k of them, or a pair's `least` if more."""

    cdef const int32_t[::1] least
    cdef bint has_least

    def __init__(self, Rule rule, ks, scratches, CSR y_ratings, RowCache rows, least):
        RatedScorer.__init__(self, rule, ks, scratches, y_ratings, rows)
        self.least, self.has_least = least, least is not None

    cdef void run(self, const Job* job, scratch) noexcept nogil:
        cdef Py_ssize_t t, pair, y, line, query, n_targets = self.kernel.targets.count
        cdef Py_ssize_t n_lines = n_targets // 8 if n_targets <= SHORT_ROW else 0
        # Never in bulk, since the other levels will want the same rows.
        (<RatedScratch>scratch).row.reset(False)
        for t in range(job.n):
            # A level is stored y by y and scored x by x, so each pair is far from the last.
            if t + 8 < job.n:
                pair, y = job.order[t + 8], job.y[job.order[t + 2]]
                prefetch(job.x + pair)
                prefetch(job.y + pair)
                prefetch(job.results + pair * self.n_ks)
                if self.has_least:
                    prefetch(&self.least[pair])
                for line in range(4):
                    prefetch(&self.y_ratings.indices[0] + self.y_ratings.indptr[y] + 16 * line)
            pair = job.order[t]
            query = self.kernel.queries.group_of[job.x[pair]]
            if query != (<RatedScratch>scratch).row.query:
                self.rows.load(query, (<RatedScratch>scratch).row)
                # Many pairs will read most of a short row, so it is prefetched in order.
                if t + 8 < job.n and job.x[job.order[t + 8]] == job.x[pair]:
                    for line in range(n_lines):
                        prefetch((<RatedScratch>scratch).row.sims + 8 * line)
            self.predict(job, pair, <RatedScratch>scratch)

    cdef void predict(self, const Job* job, Py_ssize_t pair, RatedScratch scratch) noexcept nogil:
        cdef Py_ssize_t x = job.x[pair], y = job.y[pair], column, t = 0
        cdef Py_ssize_t least = self.least[pair] if self.has_least else 0
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const double* ratings = &self.y_ratings.data[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const int32_t* places = scratch.selector.ids
        cdef double total = 0, weight = 0, similarity, deviation
        cdef int32_t neighbour, used = 0
        # Under Surprise's rules, x itself may take one of the places.
        cdef Py_ssize_t n = self.choose(
            x, y, max(self.ks[self.n_ks - 1], least) + self.kernel.surprise_rules, scratch
        )
        for column in range(n):
            prefetch(ratings + places[column])
        for column in range(self.n_ks):
            while t < n and used < max(self.ks[column], least):
                neighbour = columns[places[t]]
                if neighbour != self.kernel.selves[x]:
                    similarity = scratch.row.sims[group_of[neighbour]]
                    deviation = self.rule.deviation(neighbour, y, ratings[places[t]])
                    total += similarity * deviation
                    weight += similarity
                    if job.traces != NULL:
                        job.traces[used] = Trace(
                            similarity, similarity, ratings[places[t]], deviation, neighbour, 0
                        )
                    used += 1
                t += 1
            job.results[pair * self.n_ks + column] = Result(total, weight, used, 0)

    def neighbours(self, int32_t x, int32_t y):
        """The traces of a single pair, for a single k."""
        traces = np.zeros(self.y_ratings.size(y) + 1, TRACE)
        cdef Trace[::1] room = traces
        cdef Result result
        self.one(x, y, &result, &room[0])
        return traces[:result.used]


@cython.final
cdef class Branches:
    """The pairs (`x`, `y`) of the next level: each listed neighbour that lacks the rating.

    The given pairs must come y by y, and so do the new ones, each once. `lists` holds each x's row
    number, and by row the neighbours and their similarities. `n_rated` counts, for each given pair,
    the listed neighbours that have the rating.
    """

    cdef readonly object x, y, n_rated
    cdef const int32_t[::1] parent_x, parent_y, row_of
    cdef const int32_t[:, ::1] ids
    cdef const double[:, ::1] sims
    # For each given pair and each of its neighbours, the new pair; negative for none.
    cdef int32_t[:, ::1] children

    def __init__(self, x, y, tuple lists, CSR y_ratings not None):
        self.parent_x, self.parent_y = x, y
        self.row_of, self.ids, self.sims = lists
        cdef Py_ssize_t n = len(x), width = self.ids.shape[1], start = 0, stop, t, first, n_new = 0
        new_x, new_y = np.empty(n * width, np.int32), np.empty(n * width, np.int32)
        self.children = np.empty((n, width), np.int32)
        self.n_rated = np.zeros(n, np.int32)
        cdef int32_t[::1] xs = new_x, ys = new_y, n_rated = self.n_rated
        # For the present y: each x's new pair, or NONE, or RATED.
        cdef int32_t[::1] slots = np.full(y_ratings.n_columns, NONE, np.int32)
        cdef int32_t neighbour, child, current
        with nogil:
            while start < n:
                current, stop, first = self.parent_y[start], start, n_new
                for t in range(y_ratings.indptr[current], y_ratings.indptr[current + 1]):
                    slots[y_ratings.indices[t]] = RATED
                while stop < n and self.parent_y[stop] == current:
                    allow_interrupt(stop)
                    for t in range(width):
                        neighbour = self.ids[self.row_of[self.parent_x[stop]], t]
                        child = slots[neighbour] if neighbour >= 0 else NONE
                        if child == NONE and neighbour >= 0:
                            child = slots[neighbour] = <int32_t>n_new
                            xs[n_new], ys[n_new] = neighbour, current
                            n_new += 1
                        self.children[stop, t] = child
                        n_rated[stop] += child == RATED
                    stop += 1
                for t in range(y_ratings.indptr[current], y_ratings.indptr[current + 1]):
                    slots[y_ratings.indices[t]] = NONE
                for t in range(first, n_new):
                    slots[xs[t]] = NONE
                start = stop
        self.x, self.y = new_x[:n_new], new_y[:n_new]

    cdef inline Trace trace(
        self, Rule rule, double discount, Py_ssize_t pair, Py_ssize_t t, double estimate
    ) noexcept nogil:
        cdef Py_ssize_t row = self.row_of[self.parent_x[pair]]
        cdef int32_t neighbour = self.ids[row, t]
        cdef double deviation = rule.deviation(neighbour, self.parent_y[pair], estimate)
        return Trace(
            self.sims[row, t], discount * self.sims[row, t], estimate, deviation, neighbour, 1
        )

    def add(
        self, Rule rule not None, double discount, const Result[:, ::1] below, Result[:, ::1] sums
    ):
        """Adds the estimates of the new pairs, `below`, to the sums of the given ones."""
        cdef Py_ssize_t pair, t, column
        cdef int64_t child
        cdef Trace term
        cdef Result* result
        with nogil:
            for pair in range(self.children.shape[0]):
                allow_interrupt(pair)
                for t in range(self.children.shape[1]):
                    child = self.children[pair, t]
                    for column in range(sums.shape[1] if child >= 0 else 0):
                        term = self.trace(rule, discount, pair, t, below[child, column].estimate)
                        result = &sums[pair, column]
                        result.estimate += term.weight * term.deviation
                        result.weight += term.weight
                        result.used += term.weight > 0
                        result.substituted += term.weight > 0

    def neighbours(self, Rule rule not None, double discount, const Result[:, ::1] below):
        """The traces of what `add` adds to the first pair, for the first k."""
        traces = np.zeros(self.children.shape[1], TRACE)
        cdef Trace[::1] room = traces
        cdef Py_ssize_t t
        for t in range(self.children.shape[1]):
            if self.children[0, t] >= 0:
                room[t] = self.trace(rule, discount, 0, t, below[self.children[0, t], 0].estimate)
        return traces[traces["weight"] > 0]


def close_sums(
    Rule rule not None, const int32_t[::1] x, const int32_t[::1] y, Result[:, ::1] sums
):
    """Turns sums into estimates, in place."""
    cdef Py_ssize_t pair, column
    cdef Result found
    with nogil:
        for pair in range(sums.shape[0]):
            allow_interrupt(pair)
            for column in range(sums.shape[1]):
                found = sums[pair, column]
                sums[pair, column] = rule.close(
                    x[pair], y[pair], found.estimate, found.weight, found.used, found.substituted
                )
