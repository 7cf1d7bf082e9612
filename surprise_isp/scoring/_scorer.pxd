cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t

from ..runtime._cache cimport ScratchPool
from ..similarity._kernel cimport Row, RowCache

cdef enum:
    MOST_SINGLE_RESULTS = 8


cdef struct Result:
    double estimate  # NaN if impossible
    double weight  # The sum of absolute weights
    int32_t used  # Contributing neighbours, or -1 if an id is unknown
    int32_t substituted


cdef struct Trace:
    # One neighbour of one prediction, for an explanation.
    double similarity
    double weight
    double rating
    double deviation
    int32_t neighbour
    int32_t substituted


cdef struct Job:
    # The pairs order[0] to order[n - 1], whose ids are all known.
    const int32_t* x
    const int32_t* y
    const int64_t* order
    Py_ssize_t n
    # Pair p has a result for each k, from results[p * n_ks].
    Result* results
    # Whether the batch asks for most rows, each once. They are then not worth caching.
    bint bulk
    # NULL, or room for the neighbours of a single pair.
    Trace* traces


cdef inline void plan_rows(
    Row row, const Job* job, const int32_t* ids, RowCache rows
) noexcept nogil:
    """Tells the row which uncached queries will come, in order. `ids` is `job.x` or `job.y`."""
    cdef Py_ssize_t t
    cdef int32_t query
    row.reset(job.bulk)
    for t in range(job.n if job.n > 1 else 0):
        query = rows.kernel.queries.group_of[ids[job.order[t]]]
        if rows.memo.get(query) == NULL:
            row.plan(query)


@cython.final
cdef class Rule:
    cdef double mean
    cdef const double[::1] x_offsets, x_scales, query_offsets, query_scales, y_offsets
    cdef Py_ssize_t min_k
    cdef bint user_based, falls_back, answers_unknown, scaled

    cdef double base(self, Py_ssize_t x, Py_ssize_t y) noexcept nogil

    cdef inline double deviation(self, Py_ssize_t x, Py_ssize_t y, double rating) noexcept nogil:
        return rating - (self.mean + self.x_offsets[x] + self.y_offsets[y])

    cdef inline Result close(
        self, Py_ssize_t x, Py_ssize_t y, double total, double weight, int32_t used,
        int32_t substituted,
    ) noexcept nogil:
        cdef double estimate = self.base(x, y)
        if used >= self.min_k:
            estimate += total / weight * (self.query_scales[x] if self.scaled else 1)
        elif not self.falls_back:
            estimate = NAN
        return Result(estimate, weight, used, substituted)


cdef class Scorer:
    cdef Rule rule
    cdef const int64_t[::1] ks
    cdef readonly Py_ssize_t n_ks
    cdef readonly ScratchPool scratches

    cdef object new_scratch(self)
    cdef void run(self, const Job* job, scratch) noexcept nogil
    cdef int execute(self, const Job* job) except -1
    cdef int one(self, int32_t x, int32_t y, Result* results, Trace* traces) except -1
