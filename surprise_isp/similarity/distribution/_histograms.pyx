"""Smoothed histograms, in the form in which their symmetric KL divergence is quickest.

Write e = q - q0 and l = log2(q / q0), where q0 is the value of an empty bin. Then
D(a,b) + D(b,a) = e_a.l_a + e_b.l_b - (e_a.l_b + l_a.e_b), and a's empty bins drop out.
"""

cimport cython
from libc.math cimport floor, log2
from libc.stdint cimport int32_t, int64_t

from ...data._csr cimport CSR
from ...runtime._portable cimport allow_interrupt
from .._kernel cimport Groups

import numpy as np

from ...runtime.arrays import aligned_zeros
from ...runtime.memory import require_memory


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


@cython.final
cdef class Histograms:
    """Groups with their e, l and e.l. The first two have a value for each entry of `shares`."""

    def __init__(self, Groups groups, CSR shares, double delta):
        cdef Py_ssize_t group, t
        self.groups, self.shares, self.delta = groups, shares, delta
        self.excess, self.logs = np.empty(shares.n_entries + 1), np.empty(shares.n_entries + 1)
        self.own = np.zeros(groups.count + TILE)
        for group in range(groups.count):
            for t in range(shares.indptr[group], shares.indptr[group + 1]):
                self.excess[t] = shares.data[t] / (1 + delta * shares.n_columns)
                self.logs[t] = log2(delta + shares.data[t]) - log2(delta)
                self.own[group] += self.excess[t] * self.logs[t]

    def as_targets(self):
        """Lays the groups out by tile and bin: TILE values of e, then TILE of l."""
        cdef Py_ssize_t group, t, bin, n_bins = self.shares.n_columns
        cdef Py_ssize_t n_tiles = (self.groups.count + TILE - 1) // TILE
        require_memory(
            16 * n_tiles * TILE * n_bins,
            f"A table of {self.groups.count:,} histograms of {n_bins:,} bins",
        )
        self.tiles = aligned_zeros((n_tiles, n_bins, 2 * TILE), np.float64)
        for group in range(self.groups.count):
            for t in range(self.shares.indptr[group], self.shares.indptr[group + 1]):
                bin = self.shares.indices[t]
                self.tiles[group // TILE, bin, group % TILE] = self.excess[t]
                self.tiles[group // TILE, bin, TILE + group % TILE] = self.logs[t]
        return self
