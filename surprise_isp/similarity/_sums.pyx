"""Measures that close over plain sums. Surprise's four keep its order of operations."""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy

from ..runtime._portable cimport only_doubles, wide
from ._co_rating cimport RUN, CoRatingKernel, Entries, Pairs, entries_of, jaccard
from ._grid cimport TILE, Grid
from ._kernel cimport Block, Row
from ._lookahead cimport STEP, Lookahead, advance
from ._terms cimport COUNT, DIFFERENCES, MOMENTS, PRODUCTS, write_terms

from ._grid import grid_of
from ._tally import tally_of

cdef enum:
    BLOCK = 32  # Queries that share one reading of a grid.


cdef class SumsKernel(CoRatingKernel):
    """Adds up the sums of `_terms`: from lists, or by a shortcut that gives the same bits."""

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


cdef inline double overlap(int formula, double common, double a, double b) noexcept nogil:
    """How far two sets of sizes a and b overlap."""
    if formula == JACCARD:
        return jaccard(common, a, b)
    if formula == RELEVANT_JACCARD:
        return 1 / (1 + 1 / common + (a - common) / (1 + a - common) + 1 / (1 + b - common))
    return common / sqrt(a * b) if formula == OVERLAP_COSINE else common


cdef class CountKernel(SumsKernel):
    """PLAIN gives the count itself."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(COUNT, 0)

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        close_counts(pairs, self.formula, &self.sizes[0], out)


cdef wide close_counts(
    Pairs pairs, int formula, const double* sizes, only_doubles out
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(pairs.n):
        out[t] = overlap(formula, pairs.sums[t], pairs.query_size, sizes[pairs.ids[t]])


cdef class DifferenceKernel(SumsKernel):
    """PLAIN is Surprise's msd; the others are JMSD and RJMSD."""

    cdef public double scale_width

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(DIFFERENCES, 0)

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        cdef Py_ssize_t t
        cdef double largest = self.scale_width * self.scale_width or 1
        if self.formula == PLAIN:
            close_msd(pairs, out)
            return
        for t in range(pairs.n):
            out[t] = (1 - pairs.sums[2 * t + 1] / (pairs.sums[2 * t] * largest)) * overlap(
                self.formula, pairs.sums[2 * t], pairs.query_size, self.sizes[pairs.ids[t]]
            )


cdef wide close_msd(Pairs pairs, only_doubles out) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(pairs.n):
        out[t] = 1 / (pairs.sums[2 * t + 1] / pairs.sums[2 * t] + 1)


cdef class ProductKernel(SumsKernel):
    """PLAIN is the cosine; TRIANGLE is TMJ."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(PRODUCTS, 0)

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        cdef Py_ssize_t t
        cdef const double* sums
        cdef double distance
        if self.formula == PLAIN:
            close_cosine(pairs, out)
            return
        for t in range(pairs.n):
            sums = pairs.sums + 4 * t
            distance = sqrt(max(0.0, sums[1] + sums[3] - 2 * sums[2]))
            out[t] = (1 - distance / (sqrt(sums[1]) + sqrt(sums[3]))) * jaccard(
                sums[0], pairs.query_size, self.sizes[pairs.ids[t]]
            )


cdef wide close_cosine(Pairs pairs, only_doubles out) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(pairs.n):
        out[t] = pairs.sums[4 * t + 2] / sqrt(pairs.sums[4 * t + 1] * pairs.sums[4 * t + 3])


cdef class PearsonKernel(SumsKernel):
    """Both means are over the co-ratings."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(MOMENTS, 0)

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        close_pearson(pairs, out)


cdef wide close_pearson(Pairs pairs, only_doubles out) noexcept nogil:
    cdef Py_ssize_t t
    cdef const double* sums
    for t in range(pairs.n):
        sums = pairs.sums + 6 * t
        out[t] = (sums[0] * sums[4] - sums[1] * sums[3]) / sqrt(
            spread(sums[0], sums[1], sums[2]) * spread(sums[0], sums[3], sums[5])
        )


cdef inline double spread(double n, double total, double squares) noexcept nogil:
    """n^2 times the variance, or 0 where that is within the rounding error of its sums."""
    cdef double value = n * squares - total * total
    return value if value > 4 * n * DBL_EPSILON * n * squares else 0
