"""Surprise's rule: the k most similar among those that have the rating, chosen per prediction.

Pairs are taken x by x, so that each row of similarities is computed once. Ties go to the earlier
entry of y's list, and neighbours are summed from the most similar on, as in Surprise.
"""

cimport cython
from libc.stdint cimport int32_t

from ..data._csr cimport CSR
from ..runtime._portable cimport only_doubles, prefetch, wide
from ..runtime._select cimport Selector, rounded_key
from ..similarity._kernel cimport Row, RowCache
from ._scorer cimport Trace, Job, Rule, Scorer


@cython.final
cdef class RatedScratch:
    """One thread's room."""


cdef wide gather(
    const double* sims, const int32_t* columns, Py_ssize_t n, only_doubles keys, int32_t* places
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        keys[t] = sims[columns[t]]
    for t in range(n):
        places[t] = <int32_t>t


cdef wide gather_rounded(
    const double* sims, const int32_t* group_of, const int32_t* columns, Py_ssize_t n,
    int32_t itself, only_doubles keys, int32_t* places,
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        keys[t] = sims[group_of[columns[t]]]
    for t in range(n):
        keys[t] = rounded_key(keys[t]) if columns[t] != itself else 0
        places[t] = <int32_t>t


cdef class RatedScorer(Scorer):
    # Pairs with one key share their row.
    pairs_per_piece = 2048

    def __init__(
        self, Rule rule, ks, list scratches, CSR y_ratings not None, RowCache rows not None
    ):
        Scorer.__init__(self, rule, ks, scratches)
        self.y_ratings, self.rows, self.kernel = y_ratings, rows, rows.kernel

    def sort_keys(self, x, _y):
        """Keys that bring together the pairs that share a row."""
        return self.kernel.queries.of[x], self.kernel.queries.count

    cdef object new_scratch(self):
        cdef RatedScratch scratch = RatedScratch()
        scratch.row, scratch.selector = Row(self.kernel), Selector(self.y_ratings.n_columns)
        return scratch

    cdef void run(self, const Job* job, scratch) noexcept nogil:
        cdef Py_ssize_t t, pair, next_y
        (<RatedScratch>scratch).row.reset(job.bulk)
        for t in range(job.n):
            pair = job.order[t]
            if t + 1 < job.n:
                next_y = job.y[job.order[t + 1]]
                prefetch(&self.y_ratings.indices[0] + self.y_ratings.indptr[next_y])
            self.rows.load(self.kernel.queries.group_of[job.x[pair]], (<RatedScratch>scratch).row)
            self.predict(job, pair, <RatedScratch>scratch)

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        """Ranks the places in y's list of up to k neighbours into the selector's ids."""
        cdef Py_ssize_t n = self.y_ratings.size(y)
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        if self.kernel.surprise_rules:
            gather(scratch.row.sims, columns, n, scratch.selector.keys, scratch.selector.ids)
        else:
            gather_rounded(
                scratch.row.sims, &self.kernel.targets.group_of[0], columns, n,
                self.kernel.selves[x], scratch.selector.keys, scratch.selector.ids,
            )
        return scratch.selector.best(n, k, 0)

    cdef void predict(self, const Job* job, Py_ssize_t pair, RatedScratch scratch) noexcept nogil:
        cdef Py_ssize_t x = job.x[pair], y = job.y[pair], n, column, t = 0
        cdef const int32_t* columns = &self.y_ratings.indices[0] + self.y_ratings.indptr[y]
        cdef const double* ratings = &self.y_ratings.data[0] + self.y_ratings.indptr[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const double* sims = scratch.row.sims
        cdef int32_t* places = scratch.selector.ids
        cdef double total = 0, weight = 0, similarity, deviation, scale
        cdef int32_t neighbour
        n = self.choose(x, y, self.ks[self.n_ks - 1], scratch)
        for column in range(self.n_ks):
            while t < min(n, self.ks[column]):
                neighbour = columns[places[t]]
                similarity = sims[group_of[neighbour]]
                deviation = self.rule.deviation(neighbour, y, ratings[places[t]])
                scale = self.rule.x_scales[neighbour] if self.rule.scaled else 1
                total += similarity * deviation / scale
                weight += similarity
                if job.traces != NULL:
                    job.traces[t] = Trace(
                        similarity, similarity, ratings[places[t]], deviation / scale, neighbour, 0
                    )
                t += 1
            job.results[pair * self.n_ks + column] = self.rule.close(
                x, y, total, weight, <int32_t>t, 0
            )
