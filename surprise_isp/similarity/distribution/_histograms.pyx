"""Divergences between histograms of ratings, and cheap bounds on them.

A histogram has a share p in each bin, which is smoothed to q = (delta + p) / (1 + delta n_bins).
With q0 the q of an empty bin, write e = q - q0 (`excess`) and l = log2(q / q0) (`logs`). For the
KL divergence D and the dot product <,> over the bins,

    D(a,b) + D(b,a) = <e_a,l_a> + <e_b,l_b> - (<e_a,l_b> + <l_a,e_b>).

The first two are each histogram's `own` term, and the last is their `cross` term, in which a's
empty bins drop out. A tile is a run of targets, laid out so that each takes one SIMD lane.
"""

cimport cython
from libc.float cimport FLT_EPSILON
from libc.math cimport exp, floor, log, log2, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ...data._csr cimport CSR
from ...runtime._portable cimport (
    allow_interrupt, compiler_barrier, only_doubles, only_floats, prefetch, prefetch_lines, wide
)
from .._kernel cimport Block, Groups, Kernel, Row
from ..co_rating._sums cimport CountKernel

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
    """Groups with their e, l and <e,l>. The first two have a value for each entry of `shares`."""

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
    """1 / (1 + (D(a,b) + D(b,a)) / 2), for a query a and a target b."""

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


cdef enum:
    ROOT_TILE = 64  # Targets whose sums stay in registers.
    ROOT_BLOCK = 48  # Queries that share one reading of a tile.

# With less smoothing, the ratios between bins grow, and the bound is too loose to help.
cdef double LEAST_DELTA = 0.05
# Far above the rounding error of an exact similarity.
cdef double NOISE = 1e-13


def root_tiles(Histograms histograms not None):
    """None where bounds would not help."""
    return RootTiles(histograms) if histograms.delta >= LEAST_DELTA else None


cdef float write_roots(Histograms of, Py_ssize_t group, float* roots) noexcept nogil:
    """Writes sqrt(delta + p) - sqrt(delta) for each non-empty bin.

    Returns their sum of squares, less all that the rounding of a distance can add.
    """
    cdef Py_ssize_t t, start = of.shares.indptr[group]
    cdef double root, squares = 0
    for t in range(of.shares.size(group)):
        root = sqrt(of.delta + of.shares.data[start + t]) - sqrt(of.delta)
        roots[t] = <float>root
        squares += root * root
    return <float>(squares * (1 - (of.shares.n_columns + 16) * FLT_EPSILON))


@cython.final
cdef class RootTiles:
    """The targets' roots by tile and bin, times -2, for |a - b|^2 = |a|^2 + |b|^2 - 2 <a,b>."""

    def __init__(self, Histograms histograms not None):
        cdef Py_ssize_t group, t, bin, start, n_bins = histograms.shares.n_columns
        cdef Py_ssize_t n_tiles = (histograms.groups.count + ROOT_TILE - 1) // ROOT_TILE
        cdef float[::1] roots = np.empty(n_bins, np.float32)
        self.histograms = histograms
        self.tiles = aligned_zeros((n_tiles, n_bins, ROOT_TILE), np.float32)
        self.squares = np.zeros(n_tiles * ROOT_TILE, np.float32)
        for group in range(histograms.groups.count):
            self.squares[group] = write_roots(histograms, group, &roots[0])
            start = histograms.shares.indptr[group]
            for t in range(histograms.shares.size(group)):
                bin = histograms.shares.indices[start + t]
                self.tiles[group // ROOT_TILE, bin, group % ROOT_TILE] = -2 * roots[t]


cdef struct Roots:
    const int32_t* bins
    const float* values
    Py_ssize_t n
    float squares


cdef wide fill_distances(
    const Roots* queries, Py_ssize_t n_queries, const float* tiles, const float* squares,
    Py_ssize_t n_tiles, Py_ssize_t n_bins, only_floats out,
) noexcept nogil:
    cdef float sums[ROOT_TILE]
    cdef const float* lines
    cdef const float* line
    cdef Roots query
    cdef Py_ssize_t tile, place, t, lane, size = n_bins * ROOT_TILE
    # Each query prefetches its share of the next tile.
    cdef Py_ssize_t share = (size // 16 // n_queries + 1) * 16 if n_queries >= 8 else 0
    cdef float zero = 0
    for tile in range(n_tiles):
        lines = tiles + tile * size
        for place in range(n_queries):
            query = queries[place]
            for t in range(share // 16):
                prefetch(lines + size + place * share + 16 * t)
            for lane in range(ROOT_TILE):
                sums[lane] = query.squares + squares[tile * ROOT_TILE + lane]
            for t in range(query.n):
                line = lines + <Py_ssize_t>query.bins[t] * ROOT_TILE
                compiler_barrier()
                for lane in range(ROOT_TILE):
                    sums[lane] += query.values[t] * line[lane]
            for lane in range(ROOT_TILE):
                out[(place * n_tiles + tile) * ROOT_TILE + lane] = (
                    sums[lane] if sums[lane] > zero else zero
                )


@cython.final
cdef class HellingerKernel(Kernel):
    """Bounds on the KL similarity, so that few exact values are needed.

    For x, y > 0, (x - y)(ln x - ln y) >= 4 (sqrt x - sqrt y)^2, and nearly equal where x is near y.
    So the squared Hellinger distance bounds the divergence from below. It takes one dot product in
    place of two, and single precision will do, with its rounding error taken off.

    A row holds these distances, as the bits of non-negative floats, which order as integers.
    Scratch holds the e, l and <e,l> of the query given to `focus_on`, and then a block's rows and
    roots.
    """

    def __init__(self, Histograms queries not None, RootTiles targets not None):
        self.a, self.b, self.roots = queries, targets.histograms, targets
        Kernel.__init__(self, self.a.groups, self.b.groups)
        cdef Py_ssize_t n_bins = self.b.shares.n_columns
        self.divergence_per_distance = 2 / (log(2) * (1 + self.b.delta * n_bins))
        self.row_bytes = self.targets.count * sizeof(float)
        self.n_scratch = focus_size(self) + ROOT_BLOCK * (len(targets.squares) + n_bins) // 2

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t place, group, n_bins = self.b.shares.n_columns
        cdef Py_ssize_t width = self.roots.squares.shape[0]
        cdef float* rows = <float*>(row.scratch + focus_size(self))
        cdef float* roots
        cdef Roots queries[ROOT_BLOCK]
        cdef Block block = row.block_of(query, ROOT_BLOCK)
        for place in range(block.n_new):
            group, roots = block.queries[place], rows + ROOT_BLOCK * width + place * n_bins
            queries[place] = Roots(
                &self.a.shares.indices[0] + self.a.shares.indptr[group],
                roots,
                self.a.shares.size(group),
                write_roots(self.a, group, roots),
            )
        if block.n_new:
            fill_distances(
                queries, block.n_new, &self.roots.tiles[0, 0, 0], &self.roots.squares[0],
                width // ROOT_TILE, n_bins, rows,
            )
        row.sims, row.n_support = <double*>(rows + block.place * width), -1

    cdef void focus_on(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t t, n_bins = self.b.shares.n_columns
        memset(row.scratch, 0, 2 * n_bins * sizeof(double))
        for t in range(self.a.shares.indptr[query], self.a.shares.indptr[query + 1]):
            row.scratch[2 * self.a.shares.indices[t]] = self.a.excess[t]
            row.scratch[2 * self.a.shares.indices[t] + 1] = self.a.logs[t]
        row.scratch[2 * n_bins] = self.a.own[query]

    cdef void prefetch_target(self, Py_ssize_t target) noexcept nogil:
        """Prefetches what `exact` will read."""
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


cdef double LN_2 = 0.6931471805599453


cdef class Weights:
    """Each group's number of ratings, and by level and group a value and its logarithm."""

    cdef Groups groups
    cdef const double[::1] counts
    cdef const double[:, ::1] values
    cdef double[:, ::1] logs

    def __init__(self, Groups groups not None, counts, values):
        cdef Py_ssize_t level, group
        self.groups, self.counts, self.values = groups, counts, np.ascontiguousarray(values.T)
        self.logs = np.empty_like(self.values)
        # NumPy's logarithm depends on the processor's vector width.
        for level in range(self.values.shape[0]):
            for group in range(groups.count):
                self.logs[level, group] = log(self.values[level, group])


cdef class WeightsKernel(Kernel):
    cdef Weights a, b

    def __init__(self, Weights queries not None, Weights targets not None):
        Kernel.__init__(self, queries.groups, targets.groups)
        self.a, self.b = queries, targets


cdef wide add_level(
    double value, double logarithm, const double* values, const double* logs, Py_ssize_t n,
    only_doubles out,
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] += (value - values[t]) * (logarithm - logs[t])


cdef wide close_weighted_kl(
    double count, const double* counts, Py_ssize_t n, only_doubles out
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] = 1 / (1 + out[t] / (2 * LN_2 * (count + counts[t])))


cdef class WeightedKLKernel(WeightsKernel):
    """For n ratings, the values are w = n q, and the two divergences add up to
    sum (w_a - w_b) log2(w_a / w_b) / (n_a + n_b).
    """

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t level, n = self.targets.count
        memset(row.buffer, 0, n * sizeof(double))
        for level in range(self.b.values.shape[0]):
            add_level(
                self.a.values[level, query], self.a.logs[level, query], &self.b.values[level, 0],
                &self.b.logs[level, 0], n, row.buffer,
            )
        close_weighted_kl(self.a.counts[query], &self.b.counts[0], n, row.buffer)
        row.sims, row.n_support = row.buffer, -1


cdef class AlphaKernel(WeightsKernel):
    """Values are the shares p, and alpha = n_a / (n_a + n_b) for n ratings on each side.

    The divergence's 1 - sum p_a^alpha p_b^(1 - alpha) is summed as
    sum p_b (1 - (p_a / p_b)^alpha), which is exactly 0 for equal histograms.
    """

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t level, t
        cdef double alpha, share, total, count = self.a.counts[query]
        for t in range(self.targets.count):
            alpha, total = count / (count + self.b.counts[t]), 0
            for level in range(self.b.values.shape[0]):
                share = self.b.values[level, t]
                if share > 0 and self.a.values[level, query] > 0:
                    share *= 1 - exp(alpha * (self.a.logs[level, query] - self.b.logs[level, t]))
                total += share
            row.buffer[t] = 1 / (1 + total / (alpha * (1 - alpha))) if 0 < alpha < 1 else 0
        row.sims, row.n_support = row.buffer, -1


cdef wide weigh(
    const double* sims, const int32_t* group_of, const double* jaccards, Py_ssize_t n,
    only_doubles out,
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] = (1 + jaccards[t]) / 2 * sims[group_of[t]]


cdef class JaccardWeightedKernel(CountKernel):
    """(1 + Jaccard) / 2 times the similarity of the inner kernel."""

    def __init__(self, tuple arguments, Kernel inner not None):
        super().__init__(*arguments)
        self.inner = inner
        self.prepare(1, self.targets.count)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef double* out = row.scratch + self.own_scratch
        self.inner.fill(self.inner.queries.group_of[query], row.inner)
        CountKernel.fill(self, query, row)
        weigh(row.inner.sims, &self.inner.targets.group_of[0], row.sims, self.targets.count, out)
        row.sims, row.n_support = out, -1
