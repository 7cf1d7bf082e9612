"""Substitutes under vague_kl without alpha, where the best rater is next to the one peak."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ...runtime._portable cimport prefetch
from ...similarity.distribution._vague_kl cimport Query, VagueKernel, divergence
from ._substitutes cimport (
    TIE, Cell, Span, Substitute, SubstituteScratch, SubstituteSearch, first_from, scan
)

cdef enum:
    AHEAD = 12


cdef inline double plain_similarity(
    const Query* a, const double* table, Py_ssize_t n_groups, Py_ssize_t group
) noexcept nogil:
    return 1 / (1 + divergence(a, table + group, n_groups))


@cython.final
cdef class PeakSearch(SubstituteSearch):
    """No row is computed. `marks` keeps each item's place in its cells: a batch comes in the order
    of the peaks, so places move on by a step or two.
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
