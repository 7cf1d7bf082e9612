"""`pearson_baseline` and `overlap_cosine` from one walk over the co-ratings, in single precision.

Single precision halves the memory that the walk touches. Four sums take the place of two doubles,
and a row holds a `Paired` in the place of each double.
"""

from libc.math cimport sqrtf

from ..runtime._portable cimport only_floats, wide
from ..similarity.co_rating._traversal cimport CoRatingKernel, Entries, Pairs
from ..similarity.co_rating._lookahead cimport STEP, Lookahead, advance

import numpy as np

cdef float SHRINKAGE = 100


cdef class PairedKernel(CoRatingKernel):
    """The ratings are residuals. Sums: the count, a^2, ab and b^2. A negative value becomes 0."""

    cdef const float[::1] inverse_roots

    def __init__(self, queries, y_ratings, targets, sizes):
        super().__init__(queries, y_ratings, targets, np.empty(0), np.empty(0), 0)
        self.inverse_roots = (np.maximum(sizes, 1) ** -0.5).astype(np.float32)
        self.prepare(2, 0)

    cdef void add(
        self, double rating, Py_ssize_t _y, Entries entries, double* sums, double* _scratch,
        Lookahead* ahead,
    ) noexcept nogil:
        add_products(<float>rating, entries, <float*>sums, ahead)

    cdef void finish(self, Pairs pairs, double* out) noexcept nogil:
        close_both(pairs, &self.inverse_roots[0], <float*>out)


cdef wide add_products(
    float a, Entries entries, only_floats sums, Lookahead* ahead
) noexcept nogil:
    cdef Py_ssize_t t
    cdef float* target
    cdef float b, square = a * a
    for t in range(entries.n):
        if t % STEP == 0:
            advance(ahead)
        target = sums + 4 * <Py_ssize_t>entries.ids[t]
        b = <float>entries.values[t]
        target[0] += 1
        target[1] += square
        target[2] += a * b
        target[3] += b * b


cdef wide close_both(Pairs pairs, const float* inverse_roots, only_floats out) noexcept nogil:
    cdef const float* sums = <const float*>pairs.sums
    cdef float own = 1 / sqrtf(<float>max(pairs.query_size, 1.0)), count, others, product
    cdef float tiny = <float>1e-20, zero = 0, one = 1
    cdef Py_ssize_t t
    for t in range(pairs.n):
        count = sums[4 * t]
        others, product = max(count - one, zero), max(sums[4 * t + 2], zero)
        out[2 * t] = product * others / (
            sqrtf(sums[4 * t + 1] * sums[4 * t + 3] + tiny) * (others + SHRINKAGE)
        )
        out[2 * t + 1] = count * own * inverse_roots[pairs.ids[t]]
