from libc.stdint cimport int32_t

from ...data._csr cimport CSR
from .._kernel cimport Kernel, Row
from ._lookahead cimport Lookahead


cdef enum:
    RUN = 256  # Targets whose sums are finished together, within the L1 cache.


cdef struct Entries:
    # One CSR row: the ratings of a y, or of a query.
    const int32_t* ids
    const double* values
    Py_ssize_t n


cdef struct Pairs:
    # A query against n targets, with `n_sums` sums each. The first sum counts their co-ratings.
    Py_ssize_t query
    double query_size
    const int32_t* ids
    const double* sums
    Py_ssize_t n


cdef class CoRatingKernel(Kernel):
    cdef CSR query_ratings, y_ratings
    cdef const double[::1] sizes, factors
    cdef Py_ssize_t n_sums, own_scratch
    cdef int formula

    cdef int prepare(self, Py_ssize_t n_sums, Py_ssize_t extra_scratch) except -1
    cdef void add(
        self, double rating, Py_ssize_t y, Entries entries, double* sums, double* scratch,
        Lookahead* ahead,
    ) noexcept nogil
    cdef void close(self, Pairs pairs, double* out) noexcept nogil
    cdef void finish(self, Pairs pairs, double* out) noexcept nogil
    cdef Py_ssize_t work(self, Py_ssize_t query) noexcept nogil
    cdef void add_dense(self, Py_ssize_t query, double* sums, double* scratch) noexcept nogil
    cdef Py_ssize_t add_sparse(
        self, Py_ssize_t query, double* sums, double* scratch, int32_t* support
    ) noexcept nogil
    cdef void fill_dense(self, Py_ssize_t query, Row row) noexcept nogil
    cdef void fill_sparse(self, Py_ssize_t query, Row row) noexcept nogil

    cdef inline void finish_run(
        self, Py_ssize_t query, Py_ssize_t start, Py_ssize_t n, const double* sums, double* sims
    ) noexcept nogil:
        """For n consecutive targets of a row."""
        self.finish(
            Pairs(query, self.query_ratings.size(query), &self.targets.member[start], sums, n),
            sims + start,
        )

    cdef inline bint is_sparse(self, Py_ssize_t query) noexcept nogil:
        return self.work(query) < self.targets.count // 2


cdef inline Entries entries_of(CSR csr, Py_ssize_t y) noexcept nogil:
    cdef Py_ssize_t start = csr.indptr[y]
    return Entries(&csr.indices[0] + start, &csr.data[0] + start, csr.size(y))


cdef inline double jaccard(double common, double size_a, double size_b) noexcept nogil:
    return common / (size_a + size_b - common)
