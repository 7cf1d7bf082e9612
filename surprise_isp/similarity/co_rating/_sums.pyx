"""Measures that close over plain sums. Surprise's four keep its order of operations."""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt

from ...runtime._portable cimport only_doubles, wide
from ._traversal cimport Pairs, jaccard
from ._summing cimport SumsKernel
from ._terms cimport COUNT, DIFFERENCES, MOMENTS, PRODUCTS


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
