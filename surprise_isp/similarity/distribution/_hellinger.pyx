"""Cheap bounds on the KL similarity of histograms, so that few exact values are needed.

For x, y > 0, (x - y)(ln x - ln y) >= 4 (sqrt x - sqrt y)^2, and nearly equal where x is near y.
So the squared Hellinger distance bounds the divergence from below. It takes one dot product in
place of two, and single precision will do, with its rounding error taken off.

A row holds these distances, as the bits of floats that are not negative. Those order as integers.
"""

cimport cython
from libc.float cimport FLT_EPSILON
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ...runtime._portable cimport keep_turns_apart, only_floats, prefetch, prefetch_lines, wide
from ._histograms cimport Histograms, cross_term, similarity_of
from .._kernel cimport Block, Kernel, Row

import numpy as np

from ...runtime.arrays import aligned_zeros

cdef enum:
    TILE = 64  # Targets whose sums stay in registers.
    BLOCK = 48  # Queries that share one reading of a tile.

# With less smoothing, the ratios between bins grow, and the bound is too loose to help.
cdef double LEAST_DELTA = 0.05
# Far above the rounding error of an exact similarity.
cdef double NOISE = 1e-13


def root_tiles(Histograms histograms not None):
    """None where bounds would not help."""
    return RootTiles(histograms) if histograms.delta >= LEAST_DELTA else None


cdef float write_roots(Histograms of, Py_ssize_t group, float* roots) noexcept nogil:
    """Returns their sum of squares, less all that the rounding of a distance can add."""
    cdef Py_ssize_t t, start = of.shares.indptr[group]
    cdef double root, squares = 0
    for t in range(of.shares.size(group)):
        root = sqrt(of.delta + of.shares.data[start + t]) - sqrt(of.delta)
        roots[t] = <float>root
        squares += root * root
    return <float>(squares * (1 - (of.shares.n_columns + 16) * FLT_EPSILON))


@cython.final
cdef class RootTiles:
    """The targets' roots by tile and bin, times -2."""

    def __init__(self, Histograms histograms not None):
        cdef Py_ssize_t group, t, start, n_bins = histograms.shares.n_columns
        cdef Py_ssize_t n_tiles = (histograms.groups.count + TILE - 1) // TILE
        cdef float[::1] roots = np.empty(n_bins, np.float32)
        self.histograms = histograms
        self.tiles = aligned_zeros((n_tiles, n_bins, TILE), np.float32)
        self.squares = np.zeros(n_tiles * TILE, np.float32)
        for group in range(histograms.groups.count):
            self.squares[group] = write_roots(histograms, group, &roots[0])
            start = histograms.shares.indptr[group]
            for t in range(histograms.shares.size(group)):
                self.tiles[group // TILE, histograms.shares.indices[start + t], group % TILE] = (
                    -2 * roots[t]
                )


cdef struct Roots:
    const int32_t* bins
    const float* values
    Py_ssize_t n
    float squares


cdef wide fill_block(
    const Roots* queries, Py_ssize_t n_queries, const float* tiles, const float* squares,
    Py_ssize_t n_tiles, Py_ssize_t n_bins, only_floats out,
) noexcept nogil:
    cdef float sums[TILE]
    cdef const float* lines
    cdef const float* line
    cdef Roots query
    cdef Py_ssize_t tile, place, t, lane, size = n_bins * TILE
    # Each query asks for its share of the next tile.
    cdef Py_ssize_t share = (size // 16 // n_queries + 1) * 16 if n_queries >= 8 else 0
    cdef float zero = 0
    for tile in range(n_tiles):
        lines = tiles + tile * size
        for place in range(n_queries):
            query = queries[place]
            for t in range(share // 16):
                prefetch(lines + size + place * share + 16 * t)
            for lane in range(TILE):
                sums[lane] = query.squares + squares[tile * TILE + lane]
            for t in range(query.n):
                line = lines + <Py_ssize_t>query.bins[t] * TILE
                keep_turns_apart()
                for lane in range(TILE):
                    sums[lane] += query.values[t] * line[lane]
            for lane in range(TILE):
                out[(place * n_tiles + tile) * TILE + lane] = (
                    sums[lane] if sums[lane] > zero else zero
                )


@cython.final
cdef class HellingerKernel(Kernel):
    """Scratch holds the e and l of the query in focus, its e.l, and a block's rows and roots."""

    def __init__(self, Histograms queries not None, RootTiles targets not None):
        self.a, self.b, self.roots = queries, targets.histograms, targets
        Kernel.__init__(self, self.a.groups, self.b.groups)
        cdef Py_ssize_t n_bins = self.b.shares.n_columns
        self.divergence_per_distance = 2 / (log(2) * (1 + self.b.delta * n_bins))
        self.row_bytes = self.targets.count * sizeof(float)
        self.n_scratch = focus_size(self) + BLOCK * (len(targets.squares) + n_bins) // 2

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t place, group, n_bins = self.b.shares.n_columns
        cdef Py_ssize_t width = self.roots.squares.shape[0]
        cdef float* rows = <float*>(row.scratch + focus_size(self))
        cdef float* roots
        cdef Roots queries[BLOCK]
        cdef Block block = row.block_of(query, BLOCK)
        for place in range(block.n_new):
            group, roots = block.queries[place], rows + BLOCK * width + place * n_bins
            queries[place] = Roots(
                &self.a.shares.indices[0] + self.a.shares.indptr[group],
                roots,
                self.a.shares.size(group),
                write_roots(self.a, group, roots),
            )
        if block.n_new:
            fill_block(
                queries, block.n_new, &self.roots.tiles[0, 0, 0], &self.roots.squares[0],
                width // TILE, n_bins, rows,
            )
        row.sims, row.n_support = <double*>(rows + block.place * width), -1

    cdef void focus_on(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t t, n_bins = self.b.shares.n_columns
        memset(row.scratch, 0, 2 * n_bins * sizeof(double))
        for t in range(self.a.shares.indptr[query], self.a.shares.indptr[query + 1]):
            row.scratch[2 * self.a.shares.indices[t]] = self.a.excess[t]
            row.scratch[2 * self.a.shares.indices[t] + 1] = self.a.logs[t]
        row.scratch[2 * n_bins] = self.a.own[query]

    cdef void expect(self, Py_ssize_t target) noexcept nogil:
        """Asks for what `exact` will read."""
        cdef Py_ssize_t start = self.b.shares.indptr[target], n = self.b.shares.size(target)
        prefetch_lines(&self.b.shares.indices[start], n * sizeof(int32_t), 8)
        prefetch_lines(&self.b.excess[start], n * sizeof(double), 16)
        prefetch_lines(&self.b.logs[start], n * sizeof(double), 16)

    cdef double exact(self, Py_ssize_t target, Row row) noexcept nogil:
        """The similarity of the query in focus, with the bits that a row of the measure has."""
        cdef Py_ssize_t t
        cdef const double* of_bin
        cdef double cross = 0
        for t in range(self.b.shares.indptr[target], self.b.shares.indptr[target + 1]):
            of_bin = row.scratch + 2 * self.b.shares.indices[t]
            cross += cross_term(of_bin[0], of_bin[1], self.b.excess[t], self.b.logs[t])
        return similarity_of(row.scratch[2 * self.b.shares.n_columns], self.b.own[target], cross)

    cdef double ceiling(self, int32_t distance) noexcept nogil:
        """No target at that distance or beyond is more similar than this."""
        cdef float value
        memcpy(&value, &distance, sizeof(float))
        return 1 / (1 + self.divergence_per_distance * value) + NOISE

    cdef int32_t reach(self, double similarity) noexcept nogil:
        """No target with at least that similarity lies beyond this distance."""
        cdef float value = <float>((1 / (similarity - NOISE) - 1) / self.divergence_per_distance)
        cdef int32_t distance
        memcpy(&distance, &value, sizeof(float))
        return distance + 1


cdef inline Py_ssize_t focus_size(HellingerKernel kernel) noexcept nogil:
    """In whole cache lines."""
    return (2 * kernel.b.shares.n_columns + 8) // 8 * 8
