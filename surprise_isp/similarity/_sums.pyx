"""Measures that close over plain sums. Surprise's four keep its order of operations."""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt

from ..runtime._portable cimport only_doubles, wide
from ._co_rating cimport CoRatingKernel, Entries, Pairs, jaccard


cdef inline double overlap(int formula, double common, double a, double b) noexcept nogil:
    """How far two sets of sizes a and b overlap."""
    if formula == JACCARD:
        return jaccard(common, a, b)
    if formula == RELEVANT_JACCARD:
        return 1 / (1 + 1 / common + (a - common) / (1 + a - common) + 1 / (1 + b - common))
    return common / sqrt(a * b) if formula == OVERLAP_COSINE else common


cdef class CountKernel(CoRatingKernel):
    """Sums: the count. PLAIN gives the count itself."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(1, 0)

    cdef void add(
        self, double _rating, Py_ssize_t _y, Entries entries, double* sums, double* _scratch
    ) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(entries.n):
            sums[entries.ids[t]] += 1

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        close_counts(pairs, self.formula, &self.sizes[0], out)


cdef wide close_counts(
    Pairs pairs, int formula, const double* sizes, only_doubles out
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(pairs.n):
        out[t] = overlap(formula, pairs.sums[t], pairs.query_size, sizes[pairs.ids[t]])


cdef class DifferenceKernel(CoRatingKernel):
    """Sums: the count and (a - b)^2. PLAIN is Surprise's msd; the others are JMSD and RJMSD."""

    cdef public double scale_width

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(2, 0)

    cdef void add(
        self, double rating, Py_ssize_t _y, Entries entries, double* sums, double* _scratch
    ) noexcept nogil:
        add_differences(rating, entries, sums)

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


cdef wide add_differences(double a, Entries entries, only_doubles sums) noexcept nogil:
    cdef Py_ssize_t t
    cdef double* target
    cdef double difference
    for t in range(entries.n):
        target = sums + 2 * <Py_ssize_t>entries.ids[t]
        difference = a - entries.values[t]
        target[0] += 1
        target[1] += difference * difference


cdef wide close_msd(Pairs pairs, only_doubles out) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(pairs.n):
        out[t] = 1 / (pairs.sums[2 * t + 1] / pairs.sums[2 * t] + 1)


cdef class ProductKernel(CoRatingKernel):
    """Sums: the count, a^2, ab and b^2. PLAIN is the cosine; TRIANGLE is TMJ."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(4, 0)

    cdef void add(
        self, double rating, Py_ssize_t _y, Entries entries, double* sums, double* _scratch
    ) noexcept nogil:
        add_products(rating, entries, sums)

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


cdef wide add_products(double a, Entries entries, only_doubles sums) noexcept nogil:
    cdef Py_ssize_t t
    cdef double* target
    cdef double b
    for t in range(entries.n):
        target = sums + 4 * <Py_ssize_t>entries.ids[t]
        b = entries.values[t]
        target[0] += 1
        target[1] += a * a
        target[2] += a * b
        target[3] += b * b


cdef wide close_cosine(Pairs pairs, only_doubles out) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(pairs.n):
        out[t] = pairs.sums[4 * t + 2] / sqrt(pairs.sums[4 * t + 1] * pairs.sums[4 * t + 3])


cdef class PearsonKernel(CoRatingKernel):
    """Sums: the count, a, a^2, b, ab and b^2. Both means are over the co-ratings."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prepare(6, 0)

    cdef void add(
        self, double rating, Py_ssize_t _y, Entries entries, double* sums, double* _scratch
    ) noexcept nogil:
        add_moments(rating, entries, sums)

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        cdef Py_ssize_t t
        cdef const double* sums
        for t in range(pairs.n):
            sums = pairs.sums + 6 * t
            out[t] = (sums[0] * sums[4] - sums[1] * sums[3]) / sqrt(
                spread(sums[0], sums[1], sums[2]) * spread(sums[0], sums[3], sums[5])
            )


cdef wide add_moments(double a, Entries entries, only_doubles sums) noexcept nogil:
    cdef Py_ssize_t t
    cdef double* target
    cdef double b
    for t in range(entries.n):
        target = sums + 6 * <Py_ssize_t>entries.ids[t]
        b = entries.values[t]
        target[0] += 1
        target[1] += a
        target[2] += a * a
        target[3] += b
        target[4] += a * b
        target[5] += b * b


cdef inline double spread(double n, double total, double squares) noexcept nogil:
    """n^2 times the variance, or 0 where that is within the rounding error of its sums."""
    cdef double value = n * squares - total * total
    return value if value > 4 * n * DBL_EPSILON * n * squares else 0
