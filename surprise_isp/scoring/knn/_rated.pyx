"""Surprise's rule: the k most similar among those that have the rating, chosen per prediction.

Pairs are taken x by x, so that each row of similarities is computed once. Ties go to the earlier
entry of y's list, and neighbours are summed from the most similar on, as in Surprise.
"""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ...data._csr cimport CSR
from ...runtime._portable cimport only_doubles, prefetch, prefetch_lines, wide
from ...runtime._select cimport Selector, rounded_key
from ...similarity._kernel cimport Kernel, Row, RowCache
from ._contenders cimport LARGEST_K, PADDING, coarse_key, contenders
from .._scorer cimport Job, Rule, Scorer, Trace, plan_rows

import numpy as np

cdef enum:
    LONG_LIST = 2048
    FIRST_PER_NEIGHBOUR = 16  # Entries of a long list that are ranked before any are filtered.
    GROWTH = 8


cdef class RatedScratch:
    """One thread's room."""

    def __init__(self, Kernel kernel not None):
        self.row, self.selector = Row(kernel), Selector(kernel.targets.n_members)
        self.coarse_keys = np.empty(kernel.targets.n_members + PADDING, np.int32)
        self.chosen = <Chosen*>malloc(2 * (kernel.targets.n_members + 1) * sizeof(Chosen))
        if self.chosen == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.chosen)

    cdef double highest(self, Py_ssize_t n_targets) noexcept nogil:
        if self.peak_query != self.row.query:
            self.peak_query = self.row.query
            find_peak(self.row.sims, n_targets, &self.peak)
        return self.peak


cdef wide find_peak(const double* sims, Py_ssize_t n, double* peak) noexcept nogil:
    """The highest, or 0. The bits of positive numbers order as integers, which vectorises."""
    cdef int64_t bits, highest = 0
    cdef Py_ssize_t t
    for t in range(n):
        memcpy(&bits, sims + t, sizeof(double))
        highest = max(highest, bits)
    memcpy(peak, &highest, sizeof(double))


cdef inline void gather_coarse(
    const double* sims, const int32_t* columns, Py_ssize_t n, int32_t* coarse
) noexcept nogil:
    """Eight at a time, so that the loads need not wait for the stores between them."""
    cdef int32_t loaded[8]
    cdef Py_ssize_t run, t
    for run in range(n // 8):
        for t in range(8):
            loaded[t] = coarse_key(sims + columns[8 * run + t])
        for t in range(8):
            coarse[8 * run + t] = loaded[t]
    for t in range(n // 8 * 8, n):
        coarse[t] = coarse_key(sims + columns[t])


cdef inline Py_ssize_t places_above(
    const double* sims, const int32_t* group_of, const int32_t* columns, Py_ssize_t start,
    Py_ssize_t stop, double bound, int32_t* places,
) noexcept nogil:
    """`group_of` is NULL where each id is its own group."""
    cdef Py_ssize_t t, n = 0
    for t in range(start, stop):
        if t % 16 == 0:
            prefetch(columns + t + 256)
        places[n] = <int32_t>t
        n += sims[columns[t] if group_of == NULL else group_of[columns[t]]] > bound
    return n


cdef wide round_all(
    const int32_t* columns, const int32_t* places, Py_ssize_t n, int32_t itself, only_doubles keys
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        keys[t] = rounded_key(keys[t]) if columns[places[t]] != itself else 0


cdef class RatedScorer(Scorer):
    # Pairs with one key share their row.
    pairs_per_piece = 2048

    def __init__(
        self, Rule rule, ks, list scratches, CSR y_ratings not None, RowCache rows not None
    ):
        Scorer.__init__(self, rule, ks, scratches)
        self.y_ratings, self.rows, self.kernel = y_ratings, rows, rows.kernel

    def sort_keys(self, x, _y):
        """Keys that bring together the pairs that share a row."""
        return self.kernel.queries.of[x], self.kernel.queries.count

    cdef object new_scratch(self):
        return RatedScratch(self.kernel)

    cdef void run(self, const Job* job, scratch) noexcept nogil:
        cdef Py_ssize_t t, pair, y, n, n_waiting = 0
        cdef Chosen* chosen = (<RatedScratch>scratch).chosen
        cdef Chosen* waiting = chosen + min(self.ks[self.n_ks - 1], self.y_ratings.n_columns)
        cdef const int32_t* columns
        plan_rows((<RatedScratch>scratch).row, job, job.x, self.rows)
        (<RatedScratch>scratch).peak_query = -1
        for t in range(job.n):
            # Each pair, and its list, lies far from the last.
            if t + 6 < job.n:
                prefetch(job.x + job.order[t + 6])
                prefetch(job.y + job.order[t + 6])
                prefetch(job.results + job.order[t + 6] * self.n_ks)
                prefetch(&self.y_ratings.indptr[job.y[job.order[t + 3]]])
            if t + 1 < job.n:
                y = job.y[job.order[t + 1]]
                columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
                prefetch_lines(columns, self.y_ratings.size(y) * sizeof(int32_t), 32)
            pair = job.order[t]
            self.rows.load(self.kernel.queries.group_of[job.x[pair]], (<RatedScratch>scratch).row)
            n = self.pick(job.x[pair], job.y[pair], chosen, <RatedScratch>scratch)
            # The pair before has had that long for its neighbours' ratings to arrive.
            if t:
                self.average(job, job.order[t - 1], waiting, n_waiting)
            chosen, waiting, n_waiting = waiting, chosen, n
        self.average(job, job.order[job.n - 1], waiting, n_waiting)

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        """Ranks the places in y's list of up to k neighbours into the selector's ids.

        A long list is taken in growing parts, and of each only what beats the k-th so far.
        """
        cdef Py_ssize_t found, start, n = self.y_ratings.size(y)
        cdef Py_ssize_t stop = n if n < LONG_LIST else min(n, FIRST_PER_NEIGHBOUR * k)
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const double* sims = scratch.row.sims
        cdef int32_t* places = scratch.selector.ids
        cdef double bound
        found = self.first_places(columns, stop, k, scratch)
        self.key_places(x, y, 0, found, scratch)
        cdef Py_ssize_t kept = scratch.selector.best(found, k, 0)
        while 0 < stop < n:
            bound = sims[group_of[columns[places[k - 1]]]] if kept == k else 0
            # Pairs with one equal rating often tie at the top, and no later entry can win a tie.
            if (
                kept == k and scratch.row.bulk
                and scratch.selector.keys[0] == scratch.selector.keys[k - 1]
                and bound >= scratch.highest(self.kernel.targets.count)
            ):
                break
            start, stop = stop, min(n, GROWTH * stop)
            if self.kernel.targets.are_ids:
                found = places_above(sims, NULL, columns, start, stop, bound, places + kept)
            else:
                found = places_above(sims, group_of, columns, start, stop, bound, places + kept)
            self.key_places(x, y, kept, kept + found, scratch)
            kept = scratch.selector.best(kept + found, k, 0)
        return kept

    cdef Py_ssize_t first_places(
        self, const int32_t* columns, Py_ssize_t n, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        """Lists, of the first n places, at least those that can be among the best k."""
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef int32_t* coarse = &scratch.coarse_keys[0]
        cdef Py_ssize_t t
        if k >= LARGEST_K or n <= 3 * k // 2:
            for t in range(n):
                scratch.selector.ids[t] = <int32_t>t
            return n
        if self.kernel.targets.are_ids:
            gather_coarse(scratch.row.sims, columns, n, coarse)
        else:
            for t in range(n):
                coarse[t] = coarse_key(scratch.row.sims + group_of[columns[t]])
        # One more, since x itself may be among them.
        return contenders(coarse, n, k + 1, scratch.selector.ids)

    cdef void key_places(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t start, Py_ssize_t stop, RatedScratch scratch
    ) noexcept nogil:
        """Gives the selector's places from start to stop their keys."""
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const int32_t* places = scratch.selector.ids
        cdef const double* sims = scratch.row.sims
        cdef double* keys = scratch.selector.keys
        cdef Py_ssize_t t
        if self.kernel.targets.are_ids:
            for t in range(start, stop):
                keys[t] = sims[columns[places[t]]]
        else:
            for t in range(start, stop):
                keys[t] = sims[group_of[columns[places[t]]]]
        if not self.kernel.surprise_rules:
            self.round_keys(x, y, start, stop, scratch)

    cdef void round_keys(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t start, Py_ssize_t stop, RatedScratch scratch
    ) noexcept nogil:
        """Under our own rules, which also leave out x itself."""
        round_all(
            &self.y_ratings.indices[0] + self.y_ratings.indptr[y], scratch.selector.ids + start,
            stop - start, self.kernel.selves[x], scratch.selector.keys + start,
        )

    cdef Py_ssize_t pick(
        self, Py_ssize_t x, Py_ssize_t y, Chosen* chosen, RatedScratch scratch
    ) noexcept nogil:
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const double* ratings = &self.y_ratings.data[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const int32_t* places = scratch.selector.ids
        cdef Py_ssize_t t, neighbour, n = self.choose(x, y, self.ks[self.n_ks - 1], scratch)
        cdef double similarity
        for t in range(n):
            neighbour, similarity = columns[places[t]], scratch.selector.keys[t]
            if not self.kernel.surprise_rules:
                similarity = scratch.row.sims[group_of[neighbour]]
            chosen[t] = Chosen(similarity, ratings + places[t], neighbour)
            prefetch(chosen[t].rating)
            prefetch(&self.rule.x_offsets[neighbour])
        return n

    cdef void average(
        self, const Job* job, Py_ssize_t pair, const Chosen* chosen, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t x = job.x[pair], y = job.y[pair], column, t = 0
        cdef double total = 0, weight = 0, deviation, scale
        cdef Chosen each
        for column in range(self.n_ks):
            while t < min(n, self.ks[column]):
                each = chosen[t]
                deviation = self.rule.deviation(each.neighbour, y, each.rating[0])
                scale = self.rule.x_scales[each.neighbour] if self.rule.scaled else 1
                total += each.similarity * deviation / scale
                weight += each.similarity
                if job.traces != NULL:
                    job.traces[t] = Trace(
                        each.similarity, each.similarity, each.rating[0], deviation / scale,
                        <int32_t>each.neighbour, 0,
                    )
                t += 1
            job.results[pair * self.n_ks + column] = self.rule.close(
                x, y, total, weight, <int32_t>t, 0
            )
