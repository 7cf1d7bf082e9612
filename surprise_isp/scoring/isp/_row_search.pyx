"""Substitutes under any measure, from the query's row of similarities."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ...runtime._portable cimport prefetch_lines
from ...similarity.co_rating._traversal cimport Entries, entries_of
from ...similarity._kernel cimport Row, RowCache
from ._substitutes cimport (
    TIE, Cell, Span, Substitute, SubstituteScratch, SubstituteSearch, first_from, scan
)


cdef class RowSearch(SubstituteSearch):
    """Popular items are found by walking the users from the most similar on, and the rest by
    scanning their raters. `marks` holds t + 1 for each needed[t] not yet found, and `is_open` flags
    those that the walk may still answer.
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
