"""Surprise's rule: the k most similar among those that have the rating, chosen per prediction.

Pairs are taken x by x, so that each row of similarities is computed once. Ties go to the earlier
entry of y's list, and neighbours are summed from the most similar on, as in Surprise.
"""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ..data._csr cimport CSR
from ..runtime._portable cimport only_doubles, prefetch, wide
from ..runtime._select cimport Selector, rounded_key
from ..similarity._kernel cimport Kernel, Row, RowCache
from ._scorer cimport Job, Rule, Scorer, Trace, plan_rows

cdef enum:
    FIRST_PER_NEIGHBOUR = 12  # Entries of a long list that are ranked before any are filtered.
    GROWTH = 8


cdef class RatedScratch:
    """One thread's room."""

    def __init__(self, Kernel kernel not None):
        self.row, self.selector = Row(kernel), Selector(kernel.targets.n_members)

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


cdef inline Py_ssize_t places_above(
    const double* sims, const int32_t* group_of, const int32_t* columns, Py_ssize_t start,
    Py_ssize_t stop, double bound, int32_t* places,
) noexcept nogil:
    """`group_of` is NULL where each id is its own group."""
    cdef Py_ssize_t t, n = 0
    for t in range(start, stop):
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
        cdef Py_ssize_t t, pair, y, line
        cdef const int32_t* columns
        plan_rows((<RatedScratch>scratch).row, job, job.x, self.kernel)
        (<RatedScratch>scratch).peak_query = -1
        for t in range(job.n):
            # Each pair, and its list, lies far from the last.
            if t + 6 < job.n:
                prefetch(job.y + job.order[t + 6])
                prefetch(job.results + job.order[t + 6] * self.n_ks)
                prefetch(&self.y_ratings.indptr[job.y[job.order[t + 3]]])
            if t + 1 < job.n:
                y = job.y[job.order[t + 1]]
                columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
                for line in range(min(self.y_ratings.size(y) // 16 + 1, 32)):
                    prefetch(columns + 16 * line)
            pair = job.order[t]
            self.rows.load(self.kernel.queries.group_of[job.x[pair]], (<RatedScratch>scratch).row)
            self.predict(job, pair, <RatedScratch>scratch)

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        """Ranks the places in y's list of up to k neighbours into the selector's ids.

        A long list is taken in growing parts, and of each only what beats the k-th so far.
        """
        cdef Py_ssize_t t, found, start, n = self.y_ratings.size(y)
        cdef Py_ssize_t stop = n if n <= 2 * FIRST_PER_NEIGHBOUR * k else FIRST_PER_NEIGHBOUR * k
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const double* sims = scratch.row.sims
        cdef int32_t* places = scratch.selector.ids
        cdef double bound
        for t in range(stop):
            places[t] = <int32_t>t
        self.key_places(x, y, 0, stop, scratch)
        cdef Py_ssize_t kept = scratch.selector.best(stop, k, 0)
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

    cdef void predict(self, const Job* job, Py_ssize_t pair, RatedScratch scratch) noexcept nogil:
        cdef Py_ssize_t x = job.x[pair], y = job.y[pair], n, column, t = 0
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const double* ratings = &self.y_ratings.data[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const double* sims = scratch.row.sims
        cdef int32_t* places = scratch.selector.ids
        cdef double total = 0, weight = 0, similarity, deviation, scale
        cdef int32_t neighbour
        n = self.choose(x, y, self.ks[self.n_ks - 1], scratch)
        for column in range(n):
            prefetch(ratings + places[column])
        for column in range(self.n_ks):
            while t < min(n, self.ks[column]):
                neighbour = columns[places[t]]
                similarity = sims[group_of[neighbour]]
                deviation = self.rule.deviation(neighbour, y, ratings[places[t]])
                scale = self.rule.x_scales[neighbour] if self.rule.scaled else 1
                total += similarity * deviation / scale
                weight += similarity
                if job.traces != NULL:
                    job.traces[t] = Trace(
                        similarity, similarity, ratings[places[t]], deviation / scale, neighbour, 0
                    )
                t += 1
            job.results[pair * self.n_ks + column] = self.rule.close(
                x, y, total, weight, <int32_t>t, 0
            )
