"""ISP's substitutes. In item-based terms: for item j, the rater most similar to the query user.

Raters within TIE of the highest similarity count as equal, and their ratings are averaged. Each
search finds the same substitutes, for one query and the items that are `needed`.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from ...data._csr cimport CSR
from ...runtime._portable cimport allow_interrupt, prefetch, prefetch_lines, wide
from ...runtime._select cimport Selector, find_places
from ...similarity._kernel cimport Groups, Kernel, Row, RowCache
from ...similarity.co_rating._traversal cimport Entries, entries_of
from ...similarity.distribution._histograms cimport HellingerKernel
from ...similarity.distribution._vague_kl cimport Query, VagueKernel, divergence

import numpy as np

cdef double TIE = 1e-12

cdef enum:
    WALKED_GROUPS = 96  # The most similar groups, which `RowSearch` walks.
    AHEAD = 12  # A prefetch distance, in items.
    LANES = 128


@cython.final
cdef class GroupedRaters:
    """Each item's ratings, summed per group of raters, with the groups ascending."""

    def __init__(self, CSR x_ratings not None, CSR y_ratings not None, Groups groups not None):
        self.y_ratings, self.groups = y_ratings, groups
        cdef Py_ssize_t rank, user, t, item, place
        cdef int32_t group
        room = np.minimum(x_ratings.sizes, groups.count)
        span_array = np.empty(x_ratings.n_rows, [("start", "i8"), ("stop", "i8")])
        span_array["start"] = span_array["stop"] = np.cumsum(room) - room
        cdef Span[::1] spans = span_array
        cdef Cell[::1] cells = np.empty(
            room.sum(), [("group", "i4"), ("count", "i4"), ("total", "f8")]
        )
        cdef int32_t[::1] last_group = np.full(x_ratings.n_rows, -1, np.int32)
        with nogil:
            for rank in range(groups.n_members):
                user = groups.member[rank]
                group = groups.group_of[user]
                for t in range(y_ratings.indptr[user], y_ratings.indptr[user + 1]):
                    allow_interrupt(t)
                    item = y_ratings.indices[t]
                    place = spans[item].stop
                    if last_group[item] == group:
                        cells[place - 1].count += 1
                        cells[place - 1].total += y_ratings.data[t]
                    else:
                        cells[place] = Cell(group, 1, y_ratings.data[t])
                        prefetch(&cells[place] + 4)
                        spans[item].stop = place + 1
                        last_group[item] = group
        self.spans, self.cells = spans, cells

    def with_cell_groups(self):
        self.cell_groups = self.cells.base["group"].copy()
        return self


@cython.final
cdef class SubstituteScratch:
    """One thread's room. `found[t]` answers `needed[t]`."""

    def __init__(self, SubstituteSearch substitutes not None):
        cdef Py_ssize_t n_items = substitutes.raters.spans.shape[0]
        self.found = np.empty(n_items, [("similarity", "f8"), ("rating", "f8")])
        self.marks, self.hits = np.zeros(n_items, np.int32), np.empty(n_items + 1, np.int32)
        self.is_open = np.zeros(n_items, np.uint8)
        self.row = Row(substitutes.kernel)
        self.selector = Selector(substitutes.kernel.targets.count)


cdef class SubstituteSearch:
    def __init__(self, Kernel kernel not None, GroupedRaters raters not None):
        self.kernel, self.raters = kernel, raters

    cdef void find(
        self, Py_ssize_t query, const int32_t* needed, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        with gil:
            raise NotImplementedError


cdef inline Py_ssize_t first_from(
    const Cell* cells, Py_ssize_t low, Py_ssize_t high, Py_ssize_t group
) noexcept nogil:
    """Branchless binary search: the first cell from low to high that is not below the group."""
    cdef Py_ssize_t half, n = high - low
    while n > 1:
        half = n >> 1
        low += half if cells[low + half - 1].group < group else 0
        n -= half
    return low + (n == 1 and cells[low].group < group)


cdef Substitute scan(const Cell* cells, Py_ssize_t n, const double* sims) noexcept nogil:
    """The plain search, which looks at every cell of an item."""
    cdef double best = -INFINITY, runner_up = -INFINITY, similarity, total = 0
    cdef Py_ssize_t t, winner = 0, count = 0
    for t in range(n):
        similarity = sims[cells[t].group]
        runner_up = max(runner_up, min(best, similarity))
        winner = t if similarity > best else winner
        best = max(best, similarity)
    if runner_up < best - TIE:
        return Substitute(best, cells[winner].total / cells[winner].count)
    for t in range(n):
        if sims[cells[t].group] >= best - TIE:
            total += cells[t].total
            count += cells[t].count
    return Substitute(best, total / count)


cdef class RowSearch(SubstituteSearch):
    """For any measure, from the query's row of similarities.

    Popular items are found by walking the users from the most similar on, and the rest by scanning
    their raters. `marks` holds t + 1 for each needed[t] not yet found, and `is_open` flags those
    that the walk may still answer.
    """

    def __init__(self, RowCache rows not None, raters):
        SubstituteSearch.__init__(self, rows.kernel, raters)
        self.rows = rows

    cdef void find(
        self, Py_ssize_t query, const int32_t* needed, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        cdef Py_ssize_t t, n_left = 0, cost = 0
        cdef int32_t* left = &scratch.hits[0]
        self.load(query, scratch.row)
        for t in range(n):
            scratch.marks[needed[t]], scratch.is_open[needed[t]] = <int32_t>(t + 1), True
            cost += self.raters.spans[needed[t]].stop - self.raters.spans[needed[t]].start
        if cost > 2 * self.kernel.targets.count:
            self.walk(cost, scratch)
        for t in range(n):
            left[n_left] = <int32_t>t
            n_left += scratch.marks[needed[t]] != 0
            scratch.marks[needed[t]], scratch.is_open[needed[t]] = 0, False
        self.scan_all(needed, left, n_left, scratch)

    cdef void load(self, Py_ssize_t query, Row row) noexcept nogil:
        self.rows.load(query, row)

    cdef void scan_all(
        self, const int32_t* needed, const int32_t* left, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        """Answers the n places in `needed` that are `left`."""
        cdef Py_ssize_t t
        cdef Span span
        for t in range(n):
            span = self.raters.spans[needed[left[t]]]
            scratch.found[left[t]] = scan(
                &self.raters.cells[span.start], span.stop - span.start, scratch.row.sims
            )

    cdef Py_ssize_t rank(self, SubstituteScratch scratch) noexcept nogil:
        """Sorts the most similar groups into the selector. None left out beats the last key."""
        cdef Py_ssize_t t, n = self.kernel.targets.count
        memcpy(scratch.selector.keys, scratch.row.sims, n * sizeof(double))
        for t in range(n):
            scratch.selector.ids[t] = <int32_t>t
        return scratch.selector.best(n, WALKED_GROUPS, -INFINITY)

    cdef void walk(self, Py_ssize_t scan_cost, SubstituteScratch scratch) noexcept nogil:
        """Stops once it has cost as much as scanning the open items would."""
        cdef Py_ssize_t rank, m, t, item, n_hits, walked = 0, n = self.rank(scratch)
        cdef const double* keys = scratch.selector.keys
        cdef int32_t* hits = &scratch.hits[0]
        cdef int32_t group
        cdef Entries rated
        cdef Span span
        cdef const Cell* cell
        cdef double rating
        for rank in range(n - 1):
            group = scratch.selector.ids[rank]
            if rank + 2 < n:
                rated = entries_of(
                    self.raters.y_ratings,
                    self.raters.groups.first_member[scratch.selector.ids[rank + 1]],
                )
                prefetch_lines(rated.ids, rated.n * sizeof(int32_t), 32)
            for m in range(self.raters.groups.starts[group], self.raters.groups.starts[group + 1]):
                if walked > scan_cost:
                    return
                rated = entries_of(self.raters.y_ratings, self.raters.groups.member[m])
                walked += rated.n
                n_hits = open_places(rated, &scratch.is_open[0], hits)
                for t in range(n_hits):
                    item = rated.ids[hits[t]]
                    span = self.raters.spans[item]
                    scan_cost -= span.stop - span.start
                    scratch.is_open[item] = False
                    if keys[rank + 1] >= keys[rank] - TIE:
                        # A tie is left to the scan.
                        continue
                    rating = rated.values[hits[t]]
                    if self.raters.groups.size(group) > 1:
                        cell = &self.raters.cells[0]
                        cell += first_from(cell, span.start, span.stop, group)
                        rating = cell.total / cell.count
                    scratch.found[scratch.marks[item] - 1] = Substitute(keys[rank], rating)
                    scratch.marks[item] = 0


cdef inline Py_ssize_t open_places(
    Entries rated, const uint8_t* is_open, int32_t* places
) noexcept nogil:
    """Few are open, so eight are tried at a time."""
    cdef Py_ssize_t t, start = 0, n = 0
    cdef uint8_t any_open
    while start < rated.n:
        any_open = start + 8 > rated.n
        for t in range(start, start + (0 if any_open else 8)):
            any_open |= is_open[rated.ids[t]]
        for t in range(start, min(start + 8, rated.n) if any_open else 0):
            places[n] = <int32_t>t
            n += is_open[rated.ids[t]]
        start += 8
    return n


cdef inline double plain_similarity(
    const Query* a, const double* table, Py_ssize_t n_groups, Py_ssize_t group
) noexcept nogil:
    return 1 / (1 + divergence(a, table + group, n_groups))


@cython.final
cdef class PeakSearch(SubstituteSearch):
    """For vague_kl without alpha, which is unimodal in the target's share of likes.

    Cells ascend by that share, so the best rater is next to the query's peak, and no row is
    computed. `marks` keeps each item's place in its cells: a batch comes in the order of the peaks,
    so places move on by a step or two.
    """

    def __init__(self, VagueKernel kernel not None, raters):
        SubstituteSearch.__init__(self, kernel, raters)

    cdef void find(
        self, Py_ssize_t query, const int32_t* needed, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        cdef Query a = (<VagueKernel>self.kernel).describe(query)
        cdef Py_ssize_t peak = (<VagueKernel>self.kernel).peak(&a)
        cdef const double* table = &(<VagueKernel>self.kernel).target_table[0, 0]
        cdef Py_ssize_t n_groups = self.kernel.targets.count
        cdef const Span* spans = &self.raters.spans[0]
        cdef const Cell* all_cells = &self.raters.cells[0]
        cdef int32_t* places = &scratch.marks[0]
        cdef const Cell* cells
        cdef Py_ssize_t t, item, size, place, left, right, winner, beyond
        cdef double of_left, of_right, best, rival
        for t in range(n):
            if t + 2 * AHEAD < n:
                prefetch(spans + needed[t + 2 * AHEAD])
                prefetch(places + needed[t + 2 * AHEAD])
            if t + AHEAD < n:
                item = needed[t + AHEAD]
                prefetch(all_cells + spans[item].start + places[item] - 2)
                prefetch(all_cells + spans[item].start + places[item] + 2)
            item = needed[t]
            cells = all_cells + spans[item].start
            size = spans[item].stop - spans[item].start
            place = places[item] = <int32_t>move_place(cells, size, places[item], peak)

            left, right = max(place - 1, 0), min(place, size - 1)
            of_left = plain_similarity(&a, table, n_groups, cells[left].group)
            of_right = plain_similarity(&a, table, n_groups, cells[right].group)
            best = max(of_left, of_right)
            rival = min(of_left, of_right) if left < right else -INFINITY
            winner = left + (right - left) * (of_right > of_left)
            beyond = winner + 2 * (winner >= place) - 1
            if 0 <= beyond < size:
                rival = max(rival, plain_similarity(&a, table, n_groups, cells[beyond].group))
            if rival < best - TIE:
                scratch.found[t] = Substitute(best, cells[winner].total / cells[winner].count)
            else:
                scratch.found[t] = around(
                    &a, table, n_groups, cells, size, winner, scratch.row.buffer
                )


cdef inline Py_ssize_t move_place(
    const Cell* cells, Py_ssize_t size, Py_ssize_t place, Py_ssize_t peak
) noexcept nogil:
    """The first cell at or past the peak, by galloping search from the previous one."""
    cdef Py_ssize_t reach = 8
    if place > 0 and cells[place - 1].group >= peak:
        return first_from(cells, 0, place, peak)
    # Two steps without a branch cover nearly every move.
    place += (place < size) & (cells[min(place, size - 1)].group < peak)
    place += (place < size) & (cells[min(place, size - 1)].group < peak)
    if place == size or cells[place].group >= peak:
        return place
    while place + reach < size and cells[place + reach].group < peak:
        place += reach
        reach *= 8
    return first_from(cells, place, min(place + reach, size), peak)


cdef Substitute around(
    const Query* a, const double* table, Py_ssize_t n_groups, const Cell* cells, Py_ssize_t size,
    Py_ssize_t winner, double* sims,
) noexcept nogil:
    """Settles a near tie: scans the cells on both sides of the winner that come close to it."""
    cdef Py_ssize_t low = winner, high = winner, group = cells[winner].group
    sims[group] = plain_similarity(a, table, n_groups, group)
    cdef double close = sims[group] - 2 * TIE
    while low > 0 and sims[cells[low].group] >= close:
        low -= 1
        sims[cells[low].group] = plain_similarity(a, table, n_groups, cells[low].group)
    while high < size - 1 and sims[cells[high].group] >= close:
        high += 1
        sims[cells[high].group] = plain_similarity(a, table, n_groups, cells[high].group)
    return scan(cells + low, high - low + 1, sims)


cdef wide lane_minima(const int32_t* keys, Py_ssize_t n, int32_t* minima) noexcept nogil:
    cdef int32_t lowest[LANES]
    cdef Py_ssize_t run, lane
    for lane in range(LANES):
        lowest[lane] = INT32_MAX
    for run in range(n // LANES):
        for lane in range(LANES):
            lowest[lane] = min(lowest[lane], keys[run * LANES + lane])
    memcpy(minima, lowest, sizeof(lowest))


cdef struct NearestRater:
    # Among an item's raters: the place of the nearest, and the distance of the next.
    Py_ssize_t place
    int32_t runner_up


@cython.final
cdef class BoundSearch(RowSearch):
    """Filter and refine: only a rater whose Hellinger distance may win gets an exact similarity.

    The rows are those of a `HellingerKernel`, and the raters have their `cell_groups`.
    """

    cdef void load(self, Py_ssize_t query, Row row) noexcept nogil:
        self.rows.load(query, row)
        (<HellingerKernel>self.kernel).focus_on(query, row)

    cdef void scan_all(
        self, const int32_t* needed, const int32_t* left, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        """Software-pipelined: one item is prefetched, one searched and one settled at each step."""
        cdef Py_ssize_t t
        cdef const int32_t* groups
        cdef Span span
        cdef NearestRater previous = NearestRater(0, 0), nearest = previous
        for t in range(n + 1):
            if t + 1 < n:
                span = self.raters.spans[needed[left[t + 1]]]
                groups = &self.raters.cell_groups[span.start]
                prefetch_lines(groups, (span.stop - span.start) * sizeof(int32_t), 24)
            if t < n:
                nearest = self.nearest_of(self.raters.spans[needed[left[t]]], scratch.row)
            if t:
                span = self.raters.spans[needed[left[t - 1]]]
                scratch.found[left[t - 1]] = self.settle(span, previous, scratch.row)
            previous = nearest

    cdef inline NearestRater nearest_of(self, Span span, Row row) noexcept nogil:
        cdef const int32_t* distances = <const int32_t*>row.sims
        cdef const int32_t* groups = &self.raters.cell_groups[span.start]
        cdef int64_t key, nearest = INT64_MAX, runner_up = INT64_MAX
        cdef Py_ssize_t t
        for t in range(span.stop - span.start):
            key = <int64_t>distances[groups[t]] << 32 | t
            runner_up = min(runner_up, max(nearest, key))
            nearest = min(nearest, key)
        t = nearest & INT32_MAX
        prefetch(&self.raters.cells[span.start + t])
        (<HellingerKernel>self.kernel).prefetch_target(groups[t])
        return NearestRater(t, <int32_t>(runner_up >> 32))

    cdef inline Substitute settle(self, Span span, NearestRater nearest, Row row) noexcept nogil:
        cdef const int32_t* distances = <const int32_t*>row.sims
        cdef const Cell* cells = &self.raters.cells[span.start]
        cdef Cell winner = cells[nearest.place]
        cdef double best = (<HellingerKernel>self.kernel).exact(winner.group, row)
        cdef int32_t reach = (<HellingerKernel>self.kernel).reach(best - TIE)
        cdef Py_ssize_t t
        if nearest.runner_up > reach:
            return Substitute(best, winner.total / winner.count)
        for t in range(span.stop - span.start):
            row.buffer[cells[t].group] = (
                (<HellingerKernel>self.kernel).exact(cells[t].group, row)
                if distances[cells[t].group] <= reach else 0
            )
        return scan(cells, span.stop - span.start, row.buffer)

    cdef Py_ssize_t rank(self, SubstituteScratch scratch) noexcept nogil:
        cdef const int32_t* distances = <const int32_t*>scratch.row.sims
        cdef double* keys = scratch.selector.keys
        cdef int32_t* groups = scratch.selector.ids
        cdef int32_t minima[LANES]
        cdef int32_t bound = INT32_MAX
        cdef Py_ssize_t t, n = self.kernel.targets.count
        cdef double ceiling = 0
        if n >= LANES:
            # About `WALKED_GROUPS` distances lie below the median of the lanes' minima.
            lane_minima(distances, n, minima)
            for t in range(LANES):
                keys[t], groups[t] = -<double>minima[t], <int32_t>t
            bound = <int32_t>-keys[scratch.selector.best(LANES, LANES // 2, -INFINITY) - 1]
            ceiling = (<HellingerKernel>self.kernel).ceiling(bound)
        n = find_places(distances, n, bound, False, groups)
        for t in range(n):
            if t + 1 < n:
                (<HellingerKernel>self.kernel).prefetch_target(groups[t + 1])
            keys[t] = (<HellingerKernel>self.kernel).exact(groups[t], scratch.row)
        n = scratch.selector.best(n, WALKED_GROUPS, ceiling)
        if n == WALKED_GROUPS:
            return n
        keys[n] = ceiling
        return n + 1
