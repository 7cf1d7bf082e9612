"""KLCF, which sums over every pair of two users' ratings, co-rated or not.

The query's ratings are summed into a table with a cell for each y and level. A target's sum is then
that of the cells of its own ratings. A block of queries shares each reading of a target's cells.
"""

from libc.math cimport exp
from libc.string cimport memset

from ...data._csr cimport CSR
from ...runtime._portable cimport keep_turns_apart, only_doubles, wide
from ..co_rating._traversal cimport Entries, entries_of
from ..co_rating._heuristics cimport proximity_and_significance, rating_preference, sigmoid
from ._histograms cimport TILE, Histograms, cross_term, similarity_of
from .._kernel cimport Block, Row
from ..co_rating._sums cimport CountKernel

import numpy as np

from ...runtime.arrays import aligned_zeros

cdef enum:
    BLOCK = 4
    MOST_LEVELS = 21
    # Beyond this, the tables of a block would cost more memory than they save time.
    MOST_CELLS_IN_BLOCK = 1 << 19


cdef struct Step:
    # For one level: the factors of a rating's term, and the e and l of the next rating's y.
    double weight
    double scale
    double excess
    double logarithm


cdef wide fill_tile(
    Entries query, const Step* steps, Py_ssize_t n_levels, Histograms between_y, Py_ssize_t tile,
    const double* exponentials, Py_ssize_t n_lanes, only_doubles cells,
) noexcept nogil:
    """1 - sigmoid(|t|) is min(1, e) / (1 + e) for e = exp(t), and here e factorises.

    Divisions set the pace, so each rating's KL similarities are summed beside those of the last.
    """
    cdef double kl[TILE]
    cdef double cross[TILE]
    cdef double sums[MOST_LEVELS][TILE]
    cdef const double* lines = &between_y.tiles[tile, 0, 0]
    cdef const double* own = &between_y.own[tile * TILE]
    cdef const double* line
    cdef Py_ssize_t t, level, j
    cdef Step step
    cdef double e, query_own
    memset(sums, 0, n_levels * TILE * sizeof(double))
    for j in range(TILE):
        kl[j] = cross[j] = 0
    for t in range(query.n + 1):
        for level in range(n_levels):
            step, line = steps[t * n_levels + level], lines + level * 2 * TILE
            keep_turns_apart()
            for j in range(TILE):
                cross[j] += cross_term(step.excess, step.logarithm, line[j], line[TILE + j])
                e = step.scale * exponentials[j]
                sums[level][j] += step.weight * kl[j] * min(1.0, e) / (1 + e)
        query_own = between_y.own[query.ids[t]] if t < query.n else 0
        for j in range(TILE):
            kl[j], cross[j] = similarity_of(query_own, own[j], cross[j]), 0
    for j in range(TILE):
        for level in range(n_levels):
            cells[(j * n_levels + level) * n_lanes] = sums[level][j]


cdef wide sum_cells(
    CSR cells, const double* tables, Py_ssize_t n_lanes, only_doubles out
) noexcept nogil:
    cdef Py_ssize_t target
    for target in range(cells.n_rows):
        if n_lanes == BLOCK:
            sum_lanes(entries_of(cells, target), tables, BLOCK, out + target * BLOCK)
        else:
            sum_lanes(entries_of(cells, target), tables, 1, out + target)


cdef inline void sum_lanes(
    Entries target, const double* tables, Py_ssize_t n_lanes, double* out
) noexcept nogil:
    cdef double totals[BLOCK]
    cdef const double* cell
    cdef Py_ssize_t t, lane
    for lane in range(n_lanes):
        totals[lane] = 0
    for t in range(target.n):
        cell = tables + target.ids[t] * n_lanes
        for lane in range(n_lanes):
            totals[lane] += cell[lane]
    for lane in range(n_lanes):
        out[lane] = totals[lane]


cdef class KlcfKernel(CountKernel):
    """Queries hold each rating's level, and `cells` has y * the number of levels + level as ids.

    The extra scratch holds a block's tables and sums, both with the queries side by side, then its
    steps, and one row.
    """

    cdef CSR target_cells
    cdef Histograms between_y
    cdef const double[::1] levels, y_means, exponentials
    cdef const double[:, ::1] query_moments, target_moments
    cdef double middle
    cdef Py_ssize_t most_in_block, n_cells, n_steps

    def __init__(
        self, tuple arguments, CSR cells not None, Histograms between_y not None, levels, y_means,
        tuple moments, double middle,
    ):
        super().__init__(*arguments)
        if len(levels) > MOST_LEVELS:
            raise ValueError(f"KLCF takes up to {MOST_LEVELS} levels.")
        self.target_cells, self.between_y = cells, between_y
        self.levels, self.y_means, self.middle = levels, y_means, middle
        self.exponentials = exponentials = aligned_zeros((len(y_means) + TILE,), np.float64)
        exponentials[:len(y_means)] = np.exp((middle - y_means) / 2)
        self.query_moments, self.target_moments = moments
        self.n_cells = between_y.tiles.shape[0] * TILE * len(levels)
        self.n_steps = self.n_cells + len(levels)
        self.most_in_block = BLOCK if self.n_cells <= MOST_CELLS_IN_BLOCK else 1
        n = self.targets.count
        self.prepare(1, BLOCK + self.most_in_block * (self.n_cells + n + 4 * self.n_steps) + n)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t b, place, tile, n = self.targets.count, n_levels = self.levels.shape[0]
        cdef Py_ssize_t n_lanes = self.most_in_block if row.n_planned > 1 else 1
        cdef double* tables = row.scratch + (self.own_scratch + BLOCK - 1) // BLOCK * BLOCK
        cdef double* sums = tables + self.most_in_block * self.n_cells
        cdef Step* steps = <Step*>(sums + self.most_in_block * n)
        cdef double* out = <double*>(steps + self.most_in_block * self.n_steps)
        cdef Block block = row.block_of(query, n_lanes)
        cdef Entries queries[BLOCK]
        for place in range(block.n_new):
            queries[place] = entries_of(self.query_ratings, block.queries[place])
            self.write_steps(queries[place], steps + place * self.n_steps)
        for tile in range(self.between_y.tiles.shape[0]):
            for place in range(block.n_new):
                fill_tile(
                    queries[place], steps + place * self.n_steps, n_levels, self.between_y, tile,
                    &self.exponentials[tile * TILE], n_lanes,
                    tables + tile * TILE * n_levels * n_lanes + place,
                )
        if block.n_new:
            sum_cells(self.target_cells, tables, n_lanes, sums)
        CountKernel.fill(self, query, row)
        for b in range(n):
            out[b] = (
                sums[b * n_lanes + block.place]
                * sigmoid(row.sims[b] / self.query_ratings.size(query))
                * rating_preference(&self.query_moments[query, 0], &self.target_moments[b, 0])
            )
        row.sims, row.n_support = out, -1

    cdef void write_steps(self, Entries query, Step* steps) noexcept nogil:
        cdef Py_ssize_t t, y, level, entry, n_levels = self.levels.shape[0]
        cdef Step* step
        cdef double a, b
        memset(steps, 0, (query.n + 1) * n_levels * sizeof(Step))
        for t in range(query.n):
            a, y = self.levels[<Py_ssize_t>query.values[t]], query.ids[t]
            for entry in range(
                self.between_y.shares.indptr[y], self.between_y.shares.indptr[y + 1]
            ):
                step = steps + t * n_levels + self.between_y.shares.indices[entry]
                step.excess = self.between_y.excess[entry]
                step.logarithm = self.between_y.logs[entry]
            for level in range(n_levels):
                b, step = self.levels[level], steps + (t + 1) * n_levels + level
                step.weight = proximity_and_significance(a, b, self.middle)
                step.scale = exp((a - self.y_means[y] + b - self.middle) / 2)
