"""BCF and KLCF, which sum over every pair of two users' ratings, co-rated or not."""

from libc.math cimport exp
from libc.string cimport memcpy, memset

from ...data._csr cimport CSR
from ...runtime._portable cimport compiler_barrier, only_doubles, wide
from .._kernel cimport Row
from ..co_rating._heuristics cimport proximity_and_significance, rating_preference, sigmoid
from ..co_rating._sums cimport CountKernel
from ..co_rating._traversal cimport Entries, entries_of
from ._histograms cimport TILE, Histograms, cross_term, similarity_of

import numpy as np

from ...runtime.arrays import aligned_zeros

cdef wide add_scaled(
    only_doubles out, double scale, const double* row, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] += scale * row[t]


cdef class BcfKernel(CountKernel):
    """Jaccard, plus the dot product of two profiles that have one row per rating level."""

    cdef const double[:, ::1] query_profiles, target_profiles

    def __init__(self, tuple arguments, query_profiles, target_profiles):
        super().__init__(*arguments)
        self.query_profiles, self.target_profiles = query_profiles, target_profiles
        self.prepare(1, self.targets.count)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef double* out = row.scratch + self.own_scratch
        cdef Py_ssize_t level, n = self.targets.count
        CountKernel.fill(self, query, row)
        memcpy(out, row.sims, n * sizeof(double))
        for level in range(self.query_profiles.shape[0]):
            add_scaled(out, self.query_profiles[level, query], &self.target_profiles[level, 0], n)
        row.sims, row.n_support = out, -1


cdef enum:
    MOST_LEVELS = 21


cdef struct Step:
    # For one level: the factors of a rating's term, and the `excess` and `logs` that `Histograms`
    # has for the next rating's y.
    double weight
    double scale
    double excess
    double logarithm


cdef wide fill_tile(
    Entries query, const Step* steps, Py_ssize_t n_levels, Histograms between_y, Py_ssize_t tile,
    const double* exponentials, only_doubles cells,
) noexcept nogil:
    """Fills the table's cells for one tile of y's.

    The singularity 1 - sigmoid(|s|) is min(1, e) / (1 + e) for e = exp(s), and e factorises into a
    step's `scale` and a y's exponential. Divisions set the pace, so the loop is software-pipelined:
    one rating's KL similarities are summed while the previous rating's are used.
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
            compiler_barrier()
            for j in range(TILE):
                cross[j] += cross_term(step.excess, step.logarithm, line[j], line[TILE + j])
                e = step.scale * exponentials[j]
                sums[level][j] += step.weight * kl[j] * min(1.0, e) / (1 + e)
        query_own = between_y.own[query.ids[t]] if t < query.n else 0
        for j in range(TILE):
            kl[j], cross[j] = similarity_of(query_own, own[j], cross[j]), 0
    for j in range(TILE):
        for level in range(n_levels):
            cells[j * n_levels + level] = sums[level][j]


cdef class KlcfKernel(CountKernel):
    """The query's ratings are summed into a table with a cell for each y and level. A target's sum
    is then that of the cells of its own ratings.

    Queries hold each rating's level, and `cells` has y * the number of levels + level as ids. The
    extra scratch holds the table, the query's steps, and one row.
    """

    cdef CSR target_cells
    cdef Histograms between_y
    cdef const double[::1] levels, y_means, exponentials
    cdef const double[:, ::1] query_moments, target_moments
    cdef double middle
    cdef Py_ssize_t n_cells, n_steps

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
        self.prepare(1, self.n_cells + 4 * self.n_steps + self.targets.count)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t b, t, tile, n_levels = self.levels.shape[0]
        cdef double* table = row.scratch + self.own_scratch
        cdef Step* steps = <Step*>(table + self.n_cells)
        cdef double* out = <double*>(steps + self.n_steps)
        cdef Entries cells, own = entries_of(self.query_ratings, query)
        cdef double total
        self.write_steps(own, steps)
        for tile in range(self.between_y.tiles.shape[0]):
            fill_tile(
                own, steps, n_levels, self.between_y, tile, &self.exponentials[tile * TILE],
                table + tile * TILE * n_levels,
            )
        CountKernel.fill(self, query, row)
        for b in range(self.targets.count):
            cells, total = entries_of(self.target_cells, b), 0
            for t in range(cells.n):
                total += table[cells.ids[t]]
            out[b] = (
                total
                * sigmoid(row.sims[b] / own.n)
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
