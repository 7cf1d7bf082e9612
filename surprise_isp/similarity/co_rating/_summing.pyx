"""Adds up the sums of `_terms`: from lists, or by a shortcut that gives the same bits."""

from libc.string cimport memcpy

from ...runtime._portable cimport only_doubles, wide
from ._traversal cimport RUN, CoRatingKernel, Entries, entries_of
from ._grid cimport TILE, Grid
from .._kernel cimport Block, Row
from ._lookahead cimport STEP, Lookahead, advance
from ._terms cimport COUNT, DIFFERENCES, MOMENTS, PRODUCTS, write_terms

from ._grid import grid_of
from ._tally import tally_of

cdef enum:
    BLOCK = 32  # Queries that share one reading of a grid.


cdef class SumsKernel(CoRatingKernel):
    def find_shortcut(self):
        """What speeds up every kernel of this class over these ratings, or None."""
        grid = grid_of(self.y_ratings) if self.n_sums > COUNT else None
        return grid or tally_of(self.y_ratings, self.n_sums)

    def take_shortcut(self, shortcut):
        if isinstance(shortcut, Grid):
            self.grid = shortcut
            self.prepare(self.n_sums, BLOCK * (self.targets.count + RUN * self.n_sums))
        else:
            self.tally = shortcut

    cdef void add(
        self, double rating, Py_ssize_t _y, Entries entries, double* sums, double* _scratch,
        Lookahead* ahead,
    ) noexcept nogil:
        add_list(self.n_sums, rating, entries, sums, ahead)

    cdef void fill_dense(self, Py_ssize_t query, Row row) noexcept nogil:
        if self.grid is not None:
            self.fill_from_grid(query, row)
        elif self.tally is not None and self.tally.takes(entries_of(self.query_ratings, query)):
            self.fill_from_tally(query, row)
        else:
            CoRatingKernel.fill_dense(self, query, row)

    cdef void fill_from_grid(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t tile, place, size, start = 0, n = self.targets.count
        cdef double* rows = row.scratch + self.own_scratch
        cdef double* sums = rows + BLOCK * n
        cdef Block block = row.block_of(query, BLOCK)
        while block.n_new and start < n:
            size = min(<Py_ssize_t>RUN, n - start)
            for tile in range(start // TILE, (start + size + TILE - 1) // TILE):
                for place in range(block.n_new):
                    self.grid.expect(tile + 1, place, block.n_new)
                    self.grid.add(
                        entries_of(self.query_ratings, block.queries[place]), tile, self.n_sums,
                        sums + (place * RUN + tile * TILE - start) * self.n_sums,
                    )
            for place in range(block.n_new):
                self.finish_run(
                    block.queries[place], start, size, sums + place * RUN * self.n_sums,
                    rows + place * n,
                )
            start += size
        row.sims = rows + block.place * n

    cdef void fill_from_tally(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef double sums[MOMENTS * RUN]
        cdef Py_ssize_t n, start = 0
        self.tally.add(entries_of(self.query_ratings, query), row.scratch)
        while start < self.targets.count:
            n = min(<Py_ssize_t>RUN, self.targets.count - start)
            self.tally.unpack(row.scratch, start, n, sums)
            self.finish_run(query, start, n, sums, row.buffer)
            start += n


cdef wide add_list(
    int n_sums, double a, Entries entries, only_doubles sums, Lookahead* ahead
) noexcept nogil:
    if n_sums == COUNT:
        add_steps(COUNT, a, entries, sums, ahead)
    elif n_sums == DIFFERENCES:
        add_steps(DIFFERENCES, a, entries, sums, ahead)
    elif n_sums == PRODUCTS:
        add_steps(PRODUCTS, a, entries, sums, ahead)
    else:
        add_steps(MOMENTS, a, entries, sums, ahead)


cdef inline void add_steps(
    int n_sums, double a, Entries entries, double* sums, Lookahead* ahead
) noexcept nogil:
    cdef Py_ssize_t t, start = 0
    while start + STEP < entries.n:
        advance(ahead)
        for t in range(STEP):
            add_entry(n_sums, a, entries, start + t, sums)
        start += STEP
    advance(ahead)
    for t in range(start, entries.n):
        add_entry(n_sums, a, entries, t, sums)


cdef inline void add_entry(
    int n_sums, double a, Entries entries, Py_ssize_t t, double* sums
) noexcept nogil:
    cdef double* target = sums + n_sums * <Py_ssize_t>entries.ids[t]
    cdef double terms[MOMENTS]
    cdef Py_ssize_t part
    write_terms(n_sums, a, entries.values[t], terms)
    # With every load before the first store, they become vectors.
    for part in range(n_sums):
        terms[part] += target[part]
    memcpy(target, terms, n_sums * sizeof(double))
