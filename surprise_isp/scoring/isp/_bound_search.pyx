"""Substitutes from rows of Hellinger distances. Only a rater who may win gets a similarity."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t
from libc.string cimport memcpy

from ...runtime._places cimport list_places
from ...runtime._portable cimport prefetch, prefetch_lines, wide
from ...similarity.distribution._hellinger cimport HellingerKernel
from ...similarity._kernel cimport Row
from ._row_search cimport WALKED_GROUPS, RowSearch
from ._substitutes cimport TIE, Cell, Span, Substitute, SubstituteScratch, scan

cdef enum:
    LANES = 128


cdef wide lane_minima(const int32_t* keys, Py_ssize_t n, int32_t* minima) noexcept nogil:
    cdef int32_t lowest[LANES]
    cdef Py_ssize_t run, lane
    for lane in range(LANES):
        lowest[lane] = INT32_MAX
    for run in range(n // LANES):
        for lane in range(LANES):
            lowest[lane] = min(lowest[lane], keys[run * LANES + lane])
    memcpy(minima, lowest, sizeof(lowest))


cdef struct Nearest:
    # Among an item's raters: the place of the nearest, and the distance of the next.
    Py_ssize_t place
    int32_t runner_up


@cython.final
cdef class BoundSearch(RowSearch):
    """The rows are those of a `HellingerKernel`, and the raters have their `cell_groups`."""

    cdef void load(self, Py_ssize_t query, Row row) noexcept nogil:
        self.rows.load(query, row)
        (<HellingerKernel>self.kernel).focus_on(query, row)

    cdef void scan_all(
        self, const int32_t* needed, const int32_t* left, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil:
        """Three items are under way at once, so that memory has time to answer."""
        cdef Py_ssize_t t
        cdef const int32_t* groups
        cdef Span span
        cdef Nearest previous = Nearest(0, 0), nearest = previous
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

    cdef inline Nearest nearest_of(self, Span span, Row row) noexcept nogil:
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
        (<HellingerKernel>self.kernel).expect(groups[t])
        return Nearest(t, <int32_t>(runner_up >> 32))

    cdef inline Substitute settle(self, Span span, Nearest nearest, Row row) noexcept nogil:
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
            # About `WALKED_GROUPS` distances lie below the middle of the lanes' minima.
            lane_minima(distances, n, minima)
            for t in range(LANES):
                keys[t], groups[t] = -<double>minima[t], <int32_t>t
            bound = <int32_t>-keys[scratch.selector.best(LANES, LANES // 2, -INFINITY) - 1]
            ceiling = (<HellingerKernel>self.kernel).ceiling(bound)
        n = list_places(distances, n, bound, False, groups)
        for t in range(n):
            if t + 1 < n:
                (<HellingerKernel>self.kernel).expect(groups[t + 1])
            keys[t] = (<HellingerKernel>self.kernel).exact(groups[t], scratch.row)
        n = scratch.selector.best(n, WALKED_GROUPS, ceiling)
        if n == WALKED_GROUPS:
            return n
        keys[n] = ceiling
        return n + 1
