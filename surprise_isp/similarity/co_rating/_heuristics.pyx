"""Measures that sum a costly function of two ratings: PIP, NHSM and OS.

The CSR rows of y hold each rating's position among the distinct ratings. So the function is put in
a lookup table, once per distinct rating, instead of being evaluated once per co-rating.
It takes a and b, the query's and a target's rating of a y, and that y's mean.
"""

from libc.math cimport exp, fabs

from ._traversal cimport CoRatingKernel, Entries, Pairs
from ._lookahead cimport STEP, Lookahead, advance

# A rating this near a mean is on neither side of it.
cdef double MARGIN = 1e-9


cdef class TermKernel(CoRatingKernel):
    """Sums: the count and the term."""

    cdef const double[::1] distinct, y_means
    cdef const double[:, ::1] query_moments, target_moments
    cdef double middle, width

    def __init__(self, tuple arguments, distinct, y_means, tuple moments, tuple scale):
        super().__init__(*arguments)
        self.distinct, self.y_means = distinct, y_means
        self.query_moments, self.target_moments = moments
        self.middle, self.width = scale
        self.prepare(2, len(distinct))

    cdef double term(self, double _a, double _b, double _y_mean) noexcept nogil:
        with gil:
            raise NotImplementedError

    cdef void add(
        self, double rating, Py_ssize_t y, Entries entries, double* sums, double* terms,
        Lookahead* ahead,
    ) noexcept nogil:
        cdef Py_ssize_t t, code
        cdef double* target
        if entries.n < self.distinct.shape[0]:
            for t in range(entries.n):
                code = <Py_ssize_t>entries.values[t]
                terms[code] = self.term(rating, self.distinct[code], self.y_means[y])
        else:
            for code in range(self.distinct.shape[0]):
                terms[code] = self.term(rating, self.distinct[code], self.y_means[y])
        for t in range(entries.n):
            if t % STEP == 0:
                advance(ahead)
            target = sums + 2 * <Py_ssize_t>entries.ids[t]
            target[0] += 1
            target[1] += terms[<Py_ssize_t>entries.values[t]]


cdef class PipKernel(TermKernel):
    cdef double term(self, double a, double b, double y_mean) noexcept nogil:
        cdef bint agree = (a - self.middle) * (b - self.middle) >= 0
        cdef double proximity = 2 * self.width + 1 - fabs(a - b) * (1 if agree else 2)
        cdef double impact = (fabs(a - self.middle) + 1) * (fabs(b - self.middle) + 1)
        cdef bint same_side = min(a, b) > y_mean + MARGIN or max(a, b) < y_mean - MARGIN
        cdef double distance = (a + b) / 2 - y_mean if same_side else 0
        return proximity * proximity * (impact if agree else 1 / impact) * (1 + distance * distance)

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(pairs.n):
            out[t] = pairs.sums[2 * t + 1]


cdef class NhsmKernel(TermKernel):
    cdef double term(self, double a, double b, double y_mean) noexcept nogil:
        return proximity_and_significance(a, b, self.middle) * sigmoid(-fabs((a + b) / 2 - y_mean))

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        cdef Py_ssize_t t, b
        cdef const double* moments = &self.query_moments[pairs.query, 0]
        for t in range(pairs.n):
            b = pairs.ids[t]
            out[t] = pairs.sums[2 * t + 1] * pairs.sums[2 * t] / (pairs.query_size * self.sizes[b])
            if out[t]:
                out[t] *= rating_preference(moments, &self.target_moments[b, 0])


cdef class OsKernel(TermKernel):
    cdef double term(self, double a, double b, double _y_mean) noexcept nogil:
        return 1 if a == b else exp(-fabs(a - b) / max(a, b))

    cdef void close(self, Pairs pairs, double* out) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(pairs.n):
            out[t] = pairs.sums[2 * t + 1] / pairs.sums[2 * t]
