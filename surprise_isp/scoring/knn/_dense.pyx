"""Surprise's rule on dense ratings, where each y has a list nearly as long as a row.

The most similar targets are listed once for each row. A pair then looks up which of them have its
rating, and goes through y's whole list only if too few do.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ...data._csr cimport CSR
from ...runtime._places cimport list_places
from ...runtime._portable cimport prefetch
from ...runtime._select cimport rounded_key
from ...similarity._kernel cimport Kernel, RowCache
from ._rated cimport RatedScorer, RatedScratch
from .._scorer cimport Job, Rule

import numpy as np

cdef enum:
    MOST_CELLS_PER_RATING = 5
    FEWEST_TARGETS = 2048
    LISTED_PER_NEIGHBOUR = 8
    SAMPLED = 16  # The rank, in a sample of the row, of the similarity that ends the list.

# Similarities this near may round to the same key.
cdef double NEAR = 2e-12


def places_table(CSR y_ratings not None, Kernel kernel not None):
    """By y and x, the rating's place in y's list, or -1. None where that would not pay."""
    cdef Py_ssize_t y, t, n_cells = y_ratings.n_rows * y_ratings.n_columns
    if n_cells > MOST_CELLS_PER_RATING * y_ratings.n_entries:
        return None
    if y_ratings.n_columns < FEWEST_TARGETS or not kernel.targets.are_ids:
        return None
    table = np.full((y_ratings.n_rows, y_ratings.n_columns), -1, np.int32)
    cdef int32_t[:, ::1] places = table
    with nogil:
        for y in range(y_ratings.n_rows):
            for t in range(y_ratings.size(y)):
                places[y, y_ratings.indices[y_ratings.indptr[y] + t]] = <int32_t>t
    return table


@cython.final
cdef class DenseScratch(RatedScratch):
    # The targets above `bound` in the row of `listed_query`, from the most similar on.
    cdef int32_t[::1] listed
    cdef Py_ssize_t n_listed, listed_query
    cdef double bound


@cython.final
cdef class DenseScorer(RatedScorer):
    cdef const int32_t[:, ::1] places

    def __init__(self, Rule rule, ks, list scratches, CSR y_ratings, RowCache rows, places):
        RatedScorer.__init__(self, rule, ks, scratches, y_ratings, rows)
        self.places = places if self.kernel.targets.are_ids else None

    cdef object new_scratch(self):
        cdef DenseScratch scratch = DenseScratch(self.kernel)
        scratch.listed = np.empty(self.y_ratings.n_columns + 1, np.int32)
        return scratch

    cdef void run(self, const Job* job, scratch) noexcept nogil:
        (<DenseScratch>scratch).listed_query = -1
        RatedScorer.run(self, job, scratch)

    cdef void list_nearest(self, Py_ssize_t k, DenseScratch scratch) noexcept nogil:
        cdef const double* sims = scratch.row.sims
        cdef double* keys = scratch.selector.keys
        cdef int32_t* ids = scratch.selector.ids
        cdef Py_ssize_t t, n, stride = LISTED_PER_NEIGHBOUR * k // SAMPLED + 1
        cdef Py_ssize_t n_sampled = self.y_ratings.n_columns // stride
        for t in range(n_sampled):
            keys[t], ids[t] = sims[t * stride], <int32_t>t
        cdef double bound = 0
        if scratch.selector.best(n_sampled, SAMPLED, 0) == SAMPLED:
            bound = keys[SAMPLED - 1]
        n = list_places(sims, self.y_ratings.n_columns, bound, True, ids)
        for t in range(n):
            keys[t] = sims[ids[t]]
        memcpy(&scratch.listed[0], ids, scratch.selector.best(n, n, 0) * sizeof(int32_t))
        scratch.n_listed, scratch.bound, scratch.listed_query = n, bound, scratch.row.query

    cdef Py_ssize_t choose(
        self, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, RatedScratch scratch
    ) noexcept nogil:
        if self.places is None:
            return RatedScorer.choose(self, x, y, k, scratch)
        if (<DenseScratch>scratch).listed_query != scratch.row.query:
            self.list_nearest(k, <DenseScratch>scratch)
        cdef const int32_t* listed = &(<DenseScratch>scratch).listed[0]
        cdef const int32_t* place_of = &self.places[y, 0]
        cdef const double* sims = scratch.row.sims
        cdef double* keys = scratch.selector.keys
        cdef int32_t* places = scratch.selector.ids
        cdef double bound = (<DenseScratch>scratch).bound
        cdef Py_ssize_t t, n = 0
        for t in range(min(2 * k, (<DenseScratch>scratch).n_listed)):
            prefetch(place_of + listed[t])
        for t in range((<DenseScratch>scratch).n_listed):
            places[n], keys[n] = place_of[listed[t]], sims[listed[t]]
            # The one past k allows for x itself.
            if n > k and keys[n] < keys[k] - NEAR * (1 + keys[k]):
                break
            n += place_of[listed[t]] >= 0
        if not self.kernel.surprise_rules:
            self.round_keys(x, y, 0, n, scratch)
            bound = rounded_key(bound)
        n = scratch.selector.best(n, k, bound)
        return n if n == k or bound == 0 else RatedScorer.choose(self, x, y, k, scratch)
