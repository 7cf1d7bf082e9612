"""ISP's substitutes. In item-based terms: for item j, the rater most similar to the query user.

Raters within TIE of the highest similarity count as equal, and their ratings are averaged.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ...data._csr cimport CSR
from ...runtime._portable cimport allow_interrupt, prefetch
from ...runtime._select cimport Selector
from ...similarity._kernel cimport Groups, Kernel, Row

import numpy as np

TIE = 1e-12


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
