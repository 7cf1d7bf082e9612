"""ISP's substitutes. In item-based terms: for item j, the rater most similar to the query user.

Raters within TIE of the highest similarity count as equal, and their ratings are averaged.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..data._csr cimport CSR
from ..runtime._cache cimport CacheBudget
from ..runtime._portable cimport allow_interrupt, prefetch
from ..runtime._select cimport Selector
from ..similarity._kernel cimport Groups, Kernel, Row, RowCache
from ..similarity._vague_kl cimport Query, VagueKernel, divergence

import numpy as np

cdef double TIE = 1e-12

cdef enum:
    WALKED_GROUPS = 96
    AHEAD = 12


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


@cython.final
cdef class SubstituteScratch:
    """One thread's room. `found[t]` answers `needed[t]`."""

    def __init__(self, SubstituteSearch substitutes not None):
        cdef Py_ssize_t n_items = substitutes.raters.spans.shape[0]
        self.found = np.empty(n_items, [("similarity", "f8"), ("rating", "f8")])
        self.marks = np.zeros(n_items, np.int32)
        self.row = Row(substitutes.kernel)
        self.selector = Selector(substitutes.kernel.targets.count)


cdef class SubstituteSearch:
    cdef void find(
        self, Py_ssize_t query, const int32_t* needed, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        with gil:
            raise NotImplementedError


def substitutes_for(
    Kernel kernel not None, GroupedRaters raters not None, CacheBudget cache not None
):
    """The quickest search that the measure allows. Both find the same substitutes."""
    cdef SubstituteSearch substitutes
    if isinstance(kernel, VagueKernel) and not kernel.alpha:
        substitutes = PeakSearch()
    else:
        substitutes = RowSearch(RowCache(kernel, cache))
    substitutes.kernel, substitutes.raters = kernel, raters
    return substitutes


cdef inline Py_ssize_t first_from(
    const Cell* cells, Py_ssize_t low, Py_ssize_t high, Py_ssize_t group
) noexcept nogil:
    """The first cell from low to high whose group is not below the given one."""
    cdef Py_ssize_t half, n = high - low
    while n > 1:
        half = n >> 1
        low += half if cells[low + half - 1].group < group else 0
        n -= half
    return low + (n == 1 and cells[low].group < group)


cdef Substitute scan(const Cell* cells, Py_ssize_t n, const double* sims) noexcept nogil:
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


cdef inline double plain_similarity(
    const Query* a, const double* table, Py_ssize_t n_groups, Py_ssize_t group
) noexcept nogil:
    return 1 / (1 + divergence(a, table + group, n_groups))


@cython.final
cdef class PeakSearch(SubstituteSearch):
    """For vague_kl without alpha, where the best rater is next to the similarity's one peak.

    No row is computed. `marks` keeps each item's place in its cells: a batch comes in the order
    of the peaks, so places move on by a step or two.
    """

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


@cython.final
cdef class RowSearch(SubstituteSearch):
    """For any measure. Popular items are found by walking the users from the most similar on,
    and the rest by scanning their raters. `marks` holds t + 1 for each needed[t] still open.
    """

    cdef RowCache rows

    def __init__(self, RowCache rows not None):
        self.rows = rows

    cdef void find(
        self, Py_ssize_t query, const int32_t* needed, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        cdef Py_ssize_t t, cost = 0
        cdef Span span
        self.rows.load(query, scratch.row)
        for t in range(n):
            scratch.marks[needed[t]] = <int32_t>(t + 1)
            cost += self.raters.spans[needed[t]].stop - self.raters.spans[needed[t]].start
        if cost > 2 * self.kernel.targets.count:
            self.walk(cost, scratch)
        for t in range(n):
            if scratch.marks[needed[t]]:
                scratch.marks[needed[t]] = 0
                span = self.raters.spans[needed[t]]
                scratch.found[t] = scan(
                    &self.raters.cells[span.start], span.stop - span.start, scratch.row.sims
                )

    cdef void walk(self, Py_ssize_t scan_cost, SubstituteScratch scratch) noexcept nogil:
        """Stops once it has cost as much as scanning the open items would."""
        cdef Py_ssize_t rank, m, t, user, item, walked = 0, n = self.kernel.targets.count
        cdef const double* keys = scratch.selector.keys
        cdef const int32_t* columns = &self.raters.y_ratings.indices[0]
        cdef int32_t* marks = &scratch.marks[0]
        cdef int32_t group
        cdef bint alone, tied
        cdef Span span
        cdef const Cell* cell
        cdef double rating
        memcpy(scratch.selector.keys, scratch.row.sims, n * sizeof(double))
        for t in range(n):
            scratch.selector.ids[t] = <int32_t>t
        n = scratch.selector.best(n, WALKED_GROUPS, -INFINITY)
        for rank in range(n - 1):
            group = scratch.selector.ids[rank]
            alone, tied = self.raters.groups.size(group) == 1, keys[rank + 1] >= keys[rank] - TIE
            for m in range(self.raters.groups.starts[group], self.raters.groups.starts[group + 1]):
                if walked > scan_cost:
                    return
                user = self.raters.groups.member[m]
                walked += self.raters.y_ratings.size(user)
                for t in range(
                    self.raters.y_ratings.indptr[user], self.raters.y_ratings.indptr[user + 1]
                ):
                    item = columns[t]
                    if marks[item] <= 0:
                        continue
                    span = self.raters.spans[item]
                    scan_cost -= span.stop - span.start
                    if tied:
                        # Negative: left to the scan, and closed to less similar users.
                        marks[item] = -marks[item]
                        continue
                    if alone:
                        rating = self.raters.y_ratings.data[t]
                    else:
                        cell = &self.raters.cells[0]
                        cell += first_from(cell, span.start, span.stop, group)
                        rating = cell.total / cell.count
                    scratch.found[marks[item] - 1] = Substitute(keys[rank], rating)
                    marks[item] = 0
