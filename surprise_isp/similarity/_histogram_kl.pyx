"""Rows of 1 / (1 + symmetric KL divergence) between smoothed histograms.

Write e = q - q0 and l = log2(q / q0), where q0 is the value of an empty bin. Then
D(a,b) + D(b,a) = e_a.l_a + e_b.l_b - (e_a.l_b + l_a.e_b), and a's empty bins drop out.
"""

from libc.math cimport floor, log2
from libc.stdint cimport int32_t, int64_t

from ..data._csr cimport CSR
from ..runtime._portable cimport allow_interrupt, only_doubles, wide
from ._kernel cimport Groups, Kernel, Row

import numpy as np

from ..runtime.memory import require_memory

cdef enum:
    TILE = 32  # Targets whose sums stay in registers.
    BLOCK = 16  # Queries that share one reading of a tile.


def z_bins(
    CSR csr,
    const double[::1] column_means,
    const double[::1] column_stds,
    double bin_width,
    int32_t n_outer,
):
    """The bin of each rating's z-score, from 0 to 2 * n_outer; halves go away from zero."""
    result = np.empty(csr.n_entries, np.int32)
    cdef int32_t[::1] bins = result
    cdef Py_ssize_t t
    cdef double z, std
    cdef int32_t steps
    with nogil:
        for t in range(csr.n_entries):
            allow_interrupt(t)
            std = column_stds[csr.indices[t]]
            z = (csr.data[t] - column_means[csr.indices[t]]) / std if std > 1e-9 else 0
            steps = <int32_t>min(floor(abs(z) / bin_width + 0.5 + 1e-9), <double>n_outer)
            bins[t] = n_outer + (steps if z > 0 else -steps)
    return result


def distinct_histograms(CSR csr, const int32_t[::1] bins, Py_ssize_t n_bins):
    """Groups the rows by histogram; also returns each group's non-empty bins and their shares."""
    cdef Py_ssize_t room = np.minimum(csr.sizes, n_bins).sum() + 1
    group_of, offsets = np.empty(csr.n_rows, np.int32), np.zeros(csr.n_rows + 1, np.int64)
    index, value = np.empty(room, np.int32), np.empty(room)
    cdef int32_t[::1] groups = group_of, used_bins = index
    cdef int64_t[::1] starts = offsets, counts = np.zeros(n_bins, np.int64)
    cdef double[::1] shares = value
    cdef Py_ssize_t row, t, lowest, highest, start = 0, stop
    cdef dict seen = {}
    for row in range(csr.n_rows):
        lowest, highest = n_bins, -1
        for t in range(csr.indptr[row], csr.indptr[row + 1]):
            allow_interrupt(t)
            counts[bins[t]] += 1
            lowest, highest = min(lowest, bins[t]), max(highest, bins[t])
        stop = start
        for t in range(lowest, highest + 1):
            if counts[t]:
                used_bins[stop], shares[stop] = <int32_t>t, counts[t] / <double>csr.size(row)
                counts[t] = 0
                stop += 1
        key = (
            (<char*>&used_bins[start])[:(stop - start) * sizeof(int32_t)]
            + (<char*>&shares[start])[:(stop - start) * sizeof(double)]
        )
        groups[row] = seen.setdefault(key, len(seen))
        if starts[groups[row] + 1] == 0:
            starts[groups[row] + 1] = start = stop
    return (
        Groups(group_of, len(seen)),
        CSR(offsets[:len(seen) + 1], index[:start].copy(), value[:start].copy(), n_bins),
    )


cdef class Histograms:
    """Groups with their e, l and e.l."""

    cdef Groups groups
    cdef CSR excess
    cdef double[::1] logs, own
    cdef double[:, :, ::1] tiles

    def __init__(self, Groups groups, CSR shares, double delta):
        cdef Py_ssize_t group, t
        self.groups = groups
        self.excess = shares.with_data(shares.arrays[2] / (1 + delta * shares.n_columns))
        self.logs = np.empty(shares.n_entries + 1)
        self.own = np.zeros(padded(groups.count))
        for group in range(groups.count):
            for t in range(shares.indptr[group], shares.indptr[group + 1]):
                self.logs[t] = log2(delta + shares.data[t]) - log2(delta)
                self.own[group] += self.excess.data[t] * self.logs[t]

    def as_targets(self):
        """Lays the groups out by tile and bin: TILE values of e, then TILE of l."""
        cdef Py_ssize_t group, t, bin, n_bins = self.excess.n_columns
        cdef Py_ssize_t size = 2 * padded(self.groups.count) * n_bins
        require_memory(8 * size, f"A table of {self.groups.count:,} histograms of {n_bins:,} bins")
        table = np.zeros(size + 8)
        cdef Py_ssize_t to_cache_line = (64 - table.ctypes.data % 64) // 8
        self.tiles = table[to_cache_line:to_cache_line + size].reshape(-1, n_bins, 2 * TILE)
        for group in range(self.groups.count):
            for t in range(self.excess.indptr[group], self.excess.indptr[group + 1]):
                bin = self.excess.indices[t]
                self.tiles[group // TILE, bin, group % TILE] = self.excess.data[t]
                self.tiles[group // TILE, bin, TILE + group % TILE] = self.logs[t]
        return self


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + TILE - 1) // TILE * TILE


cdef wide fill_tile(
    const int32_t* bins,
    const double* excess,
    const double* logs,
    Py_ssize_t n_bins,
    double own,
    const double* tile,
    const double* tile_own,
    only_doubles out,
) noexcept nogil:
    cdef double cross[TILE]
    cdef const double* line
    cdef Py_ssize_t t, half, lane
    for lane in range(TILE):
        cross[lane] = 0
    for t in range(n_bins):
        line = tile + <Py_ssize_t>bins[t] * 2 * TILE
        # GCC keeps the sums in registers only if it can unroll the lanes, 16 at most.
        for half in range(2):
            for lane in range(half * TILE // 2, (half + 1) * TILE // 2):
                cross[lane] += excess[t] * line[TILE + lane] + logs[t] * line[lane]
    for lane in range(TILE):
        out[lane] = 1 / (1 + (own + tile_own[lane] - cross[lane]) / 2)


cdef class HistogramKernel(Kernel):
    cdef Histograms a, b

    def __init__(self, Histograms queries not None, Histograms targets not None):
        Kernel.__init__(self, queries.groups, targets.groups)
        self.a, self.b = queries, targets
        self.n_scratch = BLOCK * padded(targets.groups.count)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t width = padded(self.targets.count), tile, a, start
        cdef Py_ssize_t first = query, last = query + 1
        if row.in_order:
            if not 0 <= row.block <= query < row.block + BLOCK:
                row.block = query
                last = min(query + BLOCK, self.queries.count)
            else:
                first = last = row.block
        for tile in range(width // TILE if first < last else 0):
            for a in range(first, last):
                start = self.a.excess.indptr[a]
                fill_tile(
                    &self.a.excess.indices[0] + start,
                    &self.a.excess.data[0] + start,
                    &self.a.logs[0] + start,
                    self.a.excess.size(a),
                    self.a.own[a],
                    &self.b.tiles[tile, 0, 0],
                    &self.b.own[tile * TILE],
                    row.scratch + (a - first) * width + tile * TILE,
                )
        row.sims = row.scratch + (query - first) * width
        row.n_support = -1
