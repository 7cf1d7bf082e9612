"""Dense ratings as a table, so that a query meets a whole tile of targets at once.

Each pair's sums take the same terms in the same order as from lists, and so have the same bits.
"""

cimport cython
from libc.stdint cimport UINT8_MAX, int32_t, uint8_t

from ...data._csr cimport CSR
from ...runtime._portable cimport keep_turns_apart, only_doubles, prefetch, wide
from ._traversal cimport Entries
from ._terms cimport DIFFERENCES, MOMENTS, PRODUCTS, write_terms

import numpy as np

from ...runtime.arrays import aligned_zeros
from ...runtime.memory import require_memory

cdef enum:
    MOST_CELLS_PER_RATING = 5
    MOST_EXPECTED = 32


cdef struct Tile:
    const double* ratings
    const uint8_t* rated


def grid_of(CSR y_ratings not None):
    """None where too few of the cells would be filled."""
    cdef Py_ssize_t y, t, target, n_tiles = (y_ratings.n_columns + TILE - 1) // TILE
    cdef Py_ssize_t n_cells = n_tiles * TILE * y_ratings.n_rows
    if n_cells > MOST_CELLS_PER_RATING * y_ratings.n_entries:
        return None
    require_memory(9 * n_cells, f"A table of {y_ratings.n_entries:,} dense ratings")
    table = aligned_zeros((n_tiles, y_ratings.n_rows, TILE), np.float64)
    table.fill(np.nan)
    cdef Grid grid = Grid()
    grid.tiles, grid.rated = table, aligned_zeros(table.shape, np.uint8)
    with nogil:
        for y in range(y_ratings.n_rows):
            for t in range(y_ratings.indptr[y], y_ratings.indptr[y + 1]):
                target = y_ratings.indices[t]
                grid.tiles[target // TILE, y, target % TILE] = y_ratings.data[t]
                grid.rated[target // TILE, y, target % TILE] = 1
    return grid


@cython.final
cdef class Grid:
    """`tiles[tile, y, lane]` is a rating, or NaN where `rated` is 0."""

    cdef void expect(self, Py_ssize_t tile, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil:
        """Asks for one part of a tile that will be read next, if it is small."""
        cdef Py_ssize_t y, line, n_y = self.tiles.shape[1]
        if tile < self.tiles.shape[0] and n_y <= MOST_EXPECTED * n_parts:
            for y in range(n_y * part // n_parts, n_y * (part + 1) // n_parts):
                prefetch(&self.rated[tile, y, 0])
                for line in range(TILE // 8):
                    prefetch(&self.tiles[tile, y, 8 * line])

    cdef void add(self, Entries query, Py_ssize_t tile, int n_sums, double* sums) noexcept nogil:
        """Writes the sums of the tile's targets, one target after another."""
        cdef Tile own = Tile(&self.tiles[tile, 0, 0], &self.rated[tile, 0, 0])
        if n_sums == DIFFERENCES:
            sum_differences(query, own, sums)
        elif n_sums == PRODUCTS:
            sum_products(query, own, sums)
        else:
            sum_moments(query, own, sums)


cdef wide sum_differences(Entries query, Tile tile, only_doubles out) noexcept nogil:
    sum_tile(query, tile, DIFFERENCES, out)


cdef wide sum_products(Entries query, Tile tile, only_doubles out) noexcept nogil:
    sum_tile(query, tile, PRODUCTS, out)


cdef wide sum_moments(Entries query, Tile tile, only_doubles out) noexcept nogil:
    sum_tile(query, tile, MOMENTS, out)


cdef inline void sum_tile(Entries query, Tile tile, int n_sums, double* out) noexcept nogil:
    cdef int32_t counts[TILE]
    cdef uint8_t recent[TILE]
    cdef double terms[MOMENTS]
    cdef double sums[MOMENTS * TILE]
    cdef Py_ssize_t t, start, lane, part, first = 0
    cdef double a, b
    for lane in range(TILE):
        counts[lane] = 0
        for part in range(1, n_sums):
            sums[part * TILE + lane] = 0
    while first < query.n:
        for lane in range(TILE):
            recent[lane] = 0
        for t in range(first, min(first + UINT8_MAX, query.n)):
            a, start = query.values[t], <Py_ssize_t>query.ids[t] * TILE
            keep_turns_apart()
            for lane in range(TILE):
                b = tile.ratings[start + lane]
                write_terms(n_sums, a, b, terms)
                for part in range(1, n_sums):
                    sums[part * TILE + lane] += terms[part] if b == b else 0
            for lane in range(TILE):
                recent[lane] += tile.rated[start + lane]
        for lane in range(TILE):
            counts[lane] += recent[lane]
        first += UINT8_MAX
    for lane in range(TILE):
        out[lane * n_sums] = counts[lane]
        for part in range(1, n_sums):
            out[lane * n_sums + part] = sums[part * TILE + lane]
