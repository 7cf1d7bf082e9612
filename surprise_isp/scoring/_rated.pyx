"""Surprise's rule: the k most similar among those that have the rating, chosen per prediction.

Pairs are taken x by x, so that each row of similarities is computed once. Ties go to the earlier
entry of y's list, and neighbours are summed from the most similar on, as in Surprise.
"""

cimport cython
from libc.stdint cimport int32_t

from ..data._lists cimport Lists
from ..runtime._portable cimport only_doubles, prefetch, wide
from ..runtime._select cimport Selector, rounded_key
from ..similarity._kernel cimport Row, Rows
from ._scorer cimport Evidence, Job, Rule, Scorer


@cython.final
cdef class Space:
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

    def __init__(self, Rule rule, ks, list spaces, Lists y_lists not None, Rows rows not None):
        Scorer.__init__(self, rule, ks, spaces)
        self.y_lists, self.rows, self.kernel = y_lists, rows, rows.kernel

    def sort_keys(self, x, _y):
        """Keys that bring together the pairs that share a row."""
        return self.kernel.queries.of[x], self.kernel.queries.count

    cdef object new_space(self):
        cdef Space space = Space()
        space.row, space.selector = Row(self.kernel), Selector(self.y_lists.n_columns)
        return space

    cdef void run(self, const Job* job, space) noexcept nogil:
        cdef Py_ssize_t t, pair
        (<Space>space).row.reset(job.bulk)
        for t in range(job.n):
            pair = job.order[t]
            if t + 1 < job.n:
                prefetch(&self.y_lists.columns[0] + self.y_lists.starts[job.y[job.order[t + 1]]])
            self.rows.load(self.kernel.queries.group_of[job.x[pair]], (<Space>space).row)
            self.predict(job, pair, <Space>space)

    cdef void predict(self, const Job* job, Py_ssize_t pair, Space space) noexcept nogil:
        cdef Py_ssize_t x = job.x[pair], y = job.y[pair], n = self.y_lists.size(y), column, t = 0
        cdef const int32_t* columns = &self.y_lists.columns[0] + self.y_lists.starts[y]
        cdef const double* ratings = &self.y_lists.values[0] + self.y_lists.starts[y]
        cdef const int32_t* group_of = &self.kernel.targets.group_of[0]
        cdef const double* sims = space.row.sims
        cdef int32_t* places = space.selector.ids
        cdef double total = 0, weight = 0, similarity, deviation, scale
        cdef int32_t neighbour
        if self.kernel.surprise_rules:
            gather(sims, columns, n, space.selector.keys, places)
        else:
            gather_rounded(
                sims, group_of, columns, n, self.kernel.selves[x], space.selector.keys, places
            )
        n = space.selector.best(n, self.ks[self.n_ks - 1], 0)
        for column in range(self.n_ks):
            while t < min(n, self.ks[column]):
                neighbour = columns[places[t]]
                similarity = sims[group_of[neighbour]]
                deviation = self.rule.deviation(neighbour, y, ratings[places[t]])
                scale = self.rule.x_scales[neighbour] if self.rule.scaled else 1
                total += similarity * deviation / scale
                weight += similarity
                if job.evidence != NULL:
                    job.evidence[t] = Evidence(
                        similarity, similarity, ratings[places[t]], deviation / scale, neighbour, 0
                    )
                t += 1
            job.results[pair * self.n_ks + column] = self.rule.close(
                x, y, total, weight, <int32_t>t, 0
            )
