"""Spearman's correlation, whose ranks are taken anew within each pair's co-ratings.

The CSR rows hold levels: whole numbers from 0 that order one row's ratings. a is the query's level
and b the target's. A rank is kept as the number of co-ratings below less the number above. That is
centred, averages ties, and is a whole number, so the two ways to fill a row give the same bits.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ...runtime._portable cimport only_doubles, wide
from ._traversal cimport Entries, entries_of
from .._kernel cimport Row
from ._sums cimport CountKernel

cdef enum:
    TILE = 64  # Targets whose tables are closed together.
    MOST_LEVELS = 24  # Of a table.
    CELLS_PER_CO_RATING = 16  # With a larger table than this, buckets are quicker.


cdef struct Levels:
    int32_t a
    int32_t b


cdef inline double correlation(double ab, double aa, double bb) noexcept nogil:
    return ab / sqrt(aa * bb) if aa * bb > 0 else 0


cdef inline void counts_to_ranks(
    double[TILE]* of_level, Py_ssize_t n_levels, const double* count, double* squares
) noexcept nogil:
    """Also writes each lane's sum of squared ranks."""
    cdef double below[TILE]
    cdef double rank
    cdef Py_ssize_t level, lane
    for lane in range(TILE):
        below[lane] = squares[lane] = 0
    for level in range(n_levels):
        for lane in range(TILE):
            rank = 2 * below[lane] + of_level[level][lane] - count[lane]
            below[lane] += of_level[level][lane]
            squares[lane] += of_level[level][lane] * rank * rank
            of_level[level][lane] = rank


cdef wide close_tile(
    const int32_t* cells, Py_ssize_t n_a, Py_ssize_t n_b, double min_support, only_doubles out
) noexcept nogil:
    """`cells[a][b][lane]` counts a target's co-ratings at the levels a and b."""
    cdef double of_a[MOST_LEVELS][TILE]
    cdef double of_b[MOST_LEVELS][TILE]
    cdef double count[TILE]
    cdef double ab[TILE]
    cdef double aa[TILE]
    cdef double bb[TILE]
    cdef Py_ssize_t a, b, lane
    memset(of_a, 0, n_a * TILE * sizeof(double))
    memset(of_b, 0, n_b * TILE * sizeof(double))
    for lane in range(TILE):
        count[lane] = ab[lane] = 0
    for a in range(n_a):
        for b in range(n_b):
            for lane in range(TILE):
                of_a[a][lane] += cells[(a * n_b + b) * TILE + lane]
                of_b[b][lane] += cells[(a * n_b + b) * TILE + lane]
        for lane in range(TILE):
            count[lane] += of_a[a][lane]
    counts_to_ranks(of_a, n_a, count, aa)
    counts_to_ranks(of_b, n_b, count, bb)
    for a in range(n_a):
        for b in range(n_b):
            for lane in range(TILE):
                ab[lane] += cells[(a * n_b + b) * TILE + lane] * of_a[a][lane] * of_b[b][lane]
    for lane in range(TILE):
        out[lane] = correlation(ab[lane], aa[lane], bb[lane]) if count[lane] >= min_support else 0


cdef inline void rank_levels(const int32_t* levels, Py_ssize_t n, int32_t* ranks) noexcept nogil:
    """Sets `ranks[level]` for n levels with a stride of 2, the a's or the b's of a bucket."""
    cdef Py_ssize_t t, other
    cdef int32_t level, rank, lowest = levels[0], highest = levels[0], below = 0
    for t in range(n):
        lowest, highest = min(lowest, levels[2 * t]), max(highest, levels[2 * t])
    if n * n < highest - lowest:
        for t in range(n):
            level, rank = levels[2 * t], 0
            for other in range(n):
                rank += (levels[2 * other] < level) - (levels[2 * other] > level)
            ranks[level] = rank
        return
    memset(ranks + lowest, 0, (highest - lowest + 1) * sizeof(int32_t))
    for t in range(n):
        ranks[levels[2 * t]] += 1
    for t in range(lowest, highest + 1):
        rank = below - (<int32_t>n - below - ranks[t])
        below += ranks[t]
        ranks[t] = rank


cdef double close_bucket(
    const Levels* bucket, Py_ssize_t n, int32_t* ranks_a, int32_t* ranks_b
) noexcept nogil:
    cdef double a, b, ab = 0, aa = 0, bb = 0
    cdef Py_ssize_t t
    rank_levels(&bucket.a, n, ranks_a)
    rank_levels(&bucket.b, n, ranks_b)
    for t in range(n):
        a, b = ranks_a[bucket[t].a], ranks_b[bucket[t].b]
        ab += a * b
        aa += a * a
        bb += b * b
    return correlation(ab, aa, bb)


cdef class SpearmanKernel(CountKernel):
    """Counts each target's co-ratings in a contingency table, or else sorts them into its bucket.

    The extra scratch holds the tables, a tile of results, the end of each target's bucket, two sets
    of ranks, and the buckets.
    """

    cdef Py_ssize_t n_levels, n_tiles, table_room, rank_room
    cdef double min_support

    def __init__(self, tuple arguments):
        super().__init__(*arguments)
        cdef Py_ssize_t n = self.targets.count, n_ratings = self.y_ratings.n_entries
        self.n_levels, self.n_tiles = int(self.y_ratings.arrays[2].max()) + 1, n // TILE + 1
        self.rank_room = max(self.y_ratings.n_rows, MOST_LEVELS)
        if self.n_levels <= MOST_LEVELS:
            self.table_room = self.n_levels**2 * self.n_tiles * TILE
        # `factors` is 0 below the least support, and 1 from there on.
        self.min_support = len(self.factors) - sum(self.factors)
        self.prepare(1, self.table_room // 2 + TILE + n + self.rank_room + n_ratings)

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t t, n_a = 1
        for t in range(self.query_ratings.indptr[query], self.query_ratings.indptr[query + 1]):
            n_a = max(n_a, <Py_ssize_t>self.query_ratings.data[t] + 1)
        cdef Py_ssize_t n_cells = n_a * self.n_levels * self.n_tiles * TILE
        if n_cells <= min(self.table_room, CELLS_PER_CO_RATING * self.work(query)):
            self.fill_from_tables(query, n_a, row)
        else:
            self.fill_from_buckets(query, row)

    cdef void fill_from_tables(self, Py_ssize_t query, Py_ssize_t n_a, Row row) noexcept nogil:
        cdef Py_ssize_t t, e, tile, n_b = self.n_levels, size = n_a * n_b * TILE
        cdef int32_t* cells = <int32_t*>(row.scratch + self.own_scratch)
        cdef double* out = row.scratch + self.own_scratch + self.table_room // 2
        cdef int32_t* of_a
        cdef size_t target
        cdef Entries entries
        for t in range(self.query_ratings.indptr[query], self.query_ratings.indptr[query + 1]):
            entries = entries_of(self.y_ratings, self.query_ratings.indices[t])
            of_a = cells + <Py_ssize_t>self.query_ratings.data[t] * n_b * TILE
            for e in range(entries.n):
                target = entries.ids[e]
                of_a[target // TILE * size + <int32_t>entries.values[e] * TILE + target % TILE] += 1
        for tile in range(self.n_tiles):
            close_tile(cells + tile * size, n_a, n_b, self.min_support, out)
            memset(cells + tile * size, 0, size * sizeof(int32_t))
            for t in range(min(TILE, self.targets.count - tile * TILE)):
                row.buffer[tile * TILE + t] = out[t]
        row.sims = row.buffer
        row.n_support = row.n_stale = -1

    cdef void fill_from_buckets(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef int64_t* ends = <int64_t*>(
            row.scratch + self.own_scratch + self.table_room // 2 + TILE
        )
        cdef int32_t* ranks = <int32_t*>(ends + self.targets.count)
        cdef Levels* buckets = <Levels*>(ranks + 2 * self.rank_room)
        cdef double* counts = row.buffer
        cdef Py_ssize_t t, e, target, size, n_placed = 0
        cdef int32_t level
        cdef Entries entries
        CountKernel.fill(self, query, row)
        cdef Py_ssize_t n = self.targets.count if row.n_support < 0 else row.n_support
        cdef const int32_t* ids = &self.targets.member[0] if row.n_support < 0 else row.support
        for t in range(n):
            ends[ids[t]] = n_placed
            n_placed += <Py_ssize_t>counts[ids[t]]
        for t in range(self.query_ratings.indptr[query], self.query_ratings.indptr[query + 1]):
            entries = entries_of(self.y_ratings, self.query_ratings.indices[t])
            level = <int32_t>self.query_ratings.data[t]
            for e in range(entries.n):
                target = entries.ids[e]
                if counts[target] > 1:
                    buckets[ends[target]] = Levels(level, <int32_t>entries.values[e])
                    ends[target] += 1
        for t in range(n):
            size = <Py_ssize_t>counts[ids[t]]
            row.buffer[ids[t]] = close_bucket(
                buckets + ends[ids[t]] - size, size, ranks, ranks + self.rank_room
            ) if size > 1 else 0
