"""Rows of 1 / (1 + symmetric KL divergence) between smoothed histograms."""

from ...runtime._portable cimport only_doubles, wide
from ._histograms cimport TILE, Histograms
from .._kernel cimport Block, Kernel, Row

cdef enum:
    BLOCK = 16  # Queries that share one reading of a tile.


cdef wide fill_block(Histograms a, Histograms b, Block block, only_doubles out) noexcept nogil:
    cdef Py_ssize_t tile, place, n_tiles = b.tiles.shape[0]
    for tile in range(n_tiles):
        for place in range(block.n_new):
            a.compare_with_tile(
                block.queries[place], b, tile, out + (place * n_tiles + tile) * TILE
            )


cdef class HistogramKernel(Kernel):
    cdef Histograms a, b

    def __init__(self, Histograms queries not None, Histograms targets not None):
        Kernel.__init__(self, queries.groups, targets.groups)
        self.a, self.b = queries, targets
        self.n_scratch = BLOCK * targets.tiles.shape[0] * TILE

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Block block = row.block_of(query, BLOCK)
        if block.n_new:
            fill_block(self.a, self.b, block, row.scratch)
        row.sims = row.scratch + block.place * self.b.tiles.shape[0] * TILE
        row.n_support = -1
