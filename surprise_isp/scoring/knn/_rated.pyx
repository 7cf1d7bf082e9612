"""Surprise's rule: the k most similar among those that have the rating, chosen per prediction.

Pairs are taken x by x, so that each row of similarities is computed once. Ties go to the earlier
entry of y's CSR row, and neighbours are summed from the most similar on, as in Surprise.
A place is a position within that row.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from ...data._csr cimport CSR
from ...runtime._portable cimport compiler_barrier, only_doubles, prefetch, prefetch_lines, wide
from ...runtime._select cimport Selector, find_places, rounded_key
from ...similarity._kernel cimport Kernel, Row, RowCache
from .._scorer cimport Job, Rule, Scorer, Trace, plan_rows

import numpy as np

cdef enum:
    LARGEST_K = 96  # For a larger k, the bound lets too many through.
    MOST_LANES = 128
    PADDING = 128


cdef inline int32_t coarse_key(const double* similarity) noexcept nogil:
    """Its upper 32 bits. As an integer, that orders positive numbers, and is <= 0 for others."""
    cdef int64_t bits
    memcpy(&bits, similarity, sizeof(double))
    return <int32_t>(bits >> 32)


cdef wide kth_peak(const int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t* peak) noexcept nogil:
    """There are at least a third more lanes than k."""
    if k <= LARGEST_K // 4:
        peak[0] = peak_of_lanes(keys, n, k, MOST_LANES // 4)
    elif k <= LARGEST_K // 2:
        peak[0] = peak_of_lanes(keys, n, k, MOST_LANES // 2)
    else:
        peak[0] = peak_of_lanes(keys, n, k, MOST_LANES)


cdef inline int32_t peak_of_lanes(
    const int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t n_lanes
) noexcept nogil:
    cdef int32_t peaks[MOST_LANES]
    cdef int32_t higher[MOST_LANES]
    cdef int32_t best = 0, most_above = <int32_t>k - 1
    cdef Py_ssize_t t, lane
    for lane in range(n_lanes):
        peaks[lane], higher[lane] = 0, 0
    for t in range((n + n_lanes - 1) // n_lanes):
        compiler_barrier()
        for lane in range(n_lanes):
            peaks[lane] = max(peaks[lane], keys[t * n_lanes + lane])
    for t in range(n_lanes):
        compiler_barrier()
        for lane in range(n_lanes):
            higher[lane] += peaks[t] > peaks[lane]
    # Of the peaks with fewer than k above them, the one with the most.
    for lane in range(n_lanes):
        best = max(best, (higher[lane] * n_lanes + <int32_t>lane) * (higher[lane] <= most_above))
    return peaks[best % n_lanes]


cdef Py_ssize_t contenders(
    int32_t* keys, Py_ssize_t n, Py_ssize_t k, int32_t* places
) noexcept nogil:
    """Narrows n coarse keys to the few positive ones that can be among the best k.

    They are dealt into SIMD lanes. The k-th highest of the lanes' maxima is a bound that k keys
    reach, and few others do. Writes their places, and returns how many. Zeroes `PADDING` keys after
    the n.
    """
    cdef int32_t peak
    cdef double bound
    memset(keys + n, 0, PADDING * sizeof(int32_t))
    kth_peak(keys, n, k, &peak)
    cdef int64_t bits = <int64_t>peak << 32
    memcpy(&bound, &bits, sizeof(double))
    # Whatever rounds to the same 12 decimals as the peak must stay.
    bound = bound * (1 - 4 * DBL_EPSILON) - 2e-12
    cdef int32_t below = max(0, coarse_key(&bound) - 1)
    return find_places(keys, (n + 63) // 64 * 64, below, True, places)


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
        self, Rule rule, ks, scratches, CSR y_ratings not None, RowCache rows not None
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
        for t in range(job.n):
            # Each pair, and its y's row, lies far from the last in memory.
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
            # Software pipelining: by now the previous pair's prefetched ratings have arrived.
            if t:
                self.average(job, job.order[t - 1], waiting, n_waiting)
            chosen, waiting, n_waiting = waiting, chosen, n
        self.average(job, job.order[job.n - 1], waiting, n_waiting)

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        """Ranks the places of up to k neighbours into the selector's ids; returns how many."""
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const int32_t* places = scratch.selector.ids
        cdef const double* sims = scratch.row.sims
        cdef double* keys = scratch.selector.keys
        cdef Py_ssize_t t, n = self.candidates(columns, self.y_ratings.size(y), k, scratch)
        if self.kernel.targets.are_ids:
            for t in range(n):
                keys[t] = sims[columns[places[t]]]
        else:
            for t in range(n):
                keys[t] = sims[group_of[columns[places[t]]]]
        if not self.kernel.surprise_rules:
            self.round_keys(x, y, n, scratch)
        return scratch.selector.best(n, k, 0)

    cdef Py_ssize_t candidates(
        self, const int32_t* columns, Py_ssize_t n, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        """Writes at least those of the n places that can be among the best k; returns how many."""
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

    cdef void round_keys(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t n, RatedScratch scratch
    ) noexcept nogil:
        """Rounds the selector's first n keys, and leaves out x itself, as our own measures do."""
        round_all(
            &self.y_ratings.indices[0] + self.y_ratings.indptr[y], scratch.selector.ids, n,
            self.kernel.selves[x], scratch.selector.keys,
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


cdef enum:
    MOST_CELLS_PER_RATING = 5
    FEWEST_TARGETS = 2048
    LISTED_PER_NEIGHBOUR = 8
    SAMPLED = 16  # The rank, in a sample of the row, of the similarity that ends the list.

# Similarities this near may round to the same key.
cdef double NEAR = 2e-12


def places_table(CSR y_ratings not None, Kernel kernel not None):
    """By y and x, the rating's place in y's CSR row, or -1. None where that would not pay."""
    cdef Py_ssize_t y, t, n_cells = y_ratings.n_rows * y_ratings.n_columns
    if n_cells > MOST_CELLS_PER_RATING * y_ratings.n_entries:
        return None
    if y_ratings.n_columns < FEWEST_TARGETS or not kernel.targets.are_ids:
        return None
    table = np.full((y_ratings.n_rows, y_ratings.n_columns), -1, np.int32)
    cdef int32_t[:, ::1] places = table
    with nogil:
        for y in range(y_ratings.n_rows):
            for t in range(y_ratings.size(y)):
                places[y, y_ratings.indices[y_ratings.indptr[y] + t]] = <int32_t>t
    return table


@cython.final
cdef class DenseScratch(RatedScratch):
    # The targets above `bound` in the row of `listed_query`, from the most similar on.
    cdef int32_t[::1] listed
    cdef Py_ssize_t n_listed, listed_query
    cdef double bound


@cython.final
cdef class DenseScorer(RatedScorer):
    """For dense ratings, where most x's have rated each y.

    The most similar targets are listed once for each x. A pair then looks up which of them have its
    rating, and goes through y's whole CSR row only if too few do.
    """

    cdef const int32_t[:, ::1] places

    def __init__(self, Rule rule, ks, scratches, CSR y_ratings, RowCache rows, places):
        RatedScorer.__init__(self, rule, ks, scratches, y_ratings, rows)
        self.places = places if self.kernel.targets.are_ids else None

    cdef object new_scratch(self):
        cdef DenseScratch scratch = DenseScratch(self.kernel)
        scratch.listed = np.empty(self.y_ratings.n_columns + 1, np.int32)
        return scratch

    cdef void run(self, const Job* job, scratch) noexcept nogil:
        (<DenseScratch>scratch).listed_query = -1
        RatedScorer.run(self, job, scratch)

    cdef void list_nearest(self, Py_ssize_t k, DenseScratch scratch) noexcept nogil:
        cdef const double* sims = scratch.row.sims
        cdef double* keys = scratch.selector.keys
        cdef int32_t* ids = scratch.selector.ids
        cdef Py_ssize_t t, n, stride = LISTED_PER_NEIGHBOUR * k // SAMPLED + 1
        cdef Py_ssize_t n_sampled = self.y_ratings.n_columns // stride
        for t in range(n_sampled):
            keys[t], ids[t] = sims[t * stride], <int32_t>t
        cdef double bound = 0
        if scratch.selector.best(n_sampled, SAMPLED, 0) == SAMPLED:
            bound = keys[SAMPLED - 1]
        n = find_places(sims, self.y_ratings.n_columns, bound, True, ids)
        for t in range(n):
            keys[t] = sims[ids[t]]
        memcpy(&scratch.listed[0], ids, scratch.selector.best(n, n, 0) * sizeof(int32_t))
        scratch.n_listed, scratch.bound, scratch.listed_query = n, bound, scratch.row.query

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        if self.places is None:
            return RatedScorer.choose(self, x, y, k, scratch)
        if (<DenseScratch>scratch).listed_query != scratch.row.query:
            self.list_nearest(k, <DenseScratch>scratch)
        cdef const int32_t* listed = &(<DenseScratch>scratch).listed[0]
        cdef const int32_t* place_of = &self.places[y, 0]
        cdef const double* sims = scratch.row.sims
        cdef double* keys = scratch.selector.keys
        cdef int32_t* places = scratch.selector.ids
        cdef double bound = (<DenseScratch>scratch).bound
        cdef Py_ssize_t t, n = 0
        for t in range(min(2 * k, (<DenseScratch>scratch).n_listed)):
            prefetch(place_of + listed[t])
        for t in range((<DenseScratch>scratch).n_listed):
            places[n], keys[n] = place_of[listed[t]], sims[listed[t]]
            # The one past k allows for x itself.
            if n > k and keys[n] < keys[k] - NEAR * (1 + keys[k]):
                break
            n += place_of[listed[t]] >= 0
        if not self.kernel.surprise_rules:
            self.round_keys(x, y, n, scratch)
            bound = rounded_key(bound)
        n = scratch.selector.best(n, k, bound)
        return n if n == k or bound == 0 else RatedScorer.choose(self, x, y, k, scratch)
