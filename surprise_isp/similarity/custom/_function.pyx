"""Rows from a Python function, which is called once for each row.

What a call receives thus depends on its query alone, and never on the batch or the thread.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from .._kernel cimport LARGEST_SIMILARITY, Groups, Kernel, Row, has_failed, record_failure
from ..co_rating._traversal cimport CoRatingKernel

import numpy as np

cdef enum:
    MOST_PARTS = 4

cdef object INT64 = np.dtype(np.int64)


cdef class FunctionKernel(Kernel):
    """`parts` add up the sums, and `columns` gives each wanted one's (part, place in the part).

    Scratch holds each part's sums by target, and then the arguments that the function gets: the
    targets with enough co-ratings, followed by one column for each wanted sum.
    """

    cdef object caller
    cdef list names, owned_parts
    cdef void* parts[MOST_PARTS]
    cdef Py_ssize_t starts[MOST_PARTS + 1]
    cdef Py_ssize_t n_parts
    cdef const int64_t[:, ::1] columns
    cdef double min_support

    def __init__(self, caller, tuple shape, parts, dict columns, double min_support):
        Kernel.__init__(self, Groups.singletons(shape[0]), Groups.singletons(shape[1]))
        cdef Py_ssize_t p
        cdef CoRatingKernel part
        self.caller, self.min_support = caller, min_support
        self.names, self.owned_parts, self.n_parts = list(columns), list(parts), len(parts)
        self.columns = np.array(list(columns.values()), np.int64).reshape(-1, 2)
        for p, part in enumerate(parts):
            self.parts[p] = <void*>part
            self.starts[p + 1] = self.starts[p] + part.n_sums * self.targets.count
        self.n_scratch = self.starts[self.n_parts] + (1 + len(columns)) * self.targets.count

    cdef void fill(self, Py_ssize_t query, Row row) noexcept nogil:
        cdef Py_ssize_t n = self.targets.count
        row.clear(n)
        row.sims = row.buffer
        row.n_support = row.n_stale = 0
        if has_failed():
            return
        if self.n_parts:
            n = self.collect(query, row)
        else:
            row.n_support = -1
        row.n_stale = row.n_support
        if n:
            with gil:
                try:
                    self.call(query, row, n)
                except BaseException as error:
                    record_failure(error)

    cdef Py_ssize_t collect(self, Py_ssize_t query, Row row) noexcept nogil:
        """Writes the function's arguments, and returns how many targets they cover."""
        cdef Py_ssize_t p, t, column, width, n = 0, n_touched = self.targets.count
        cdef const int32_t* touched = &self.targets.member[0]
        cdef int64_t* chosen = <int64_t*>(row.scratch + self.starts[self.n_parts])
        cdef double* sums = row.scratch
        cdef double* out
        cdef bint sparse = self.min_support > 0 and (<CoRatingKernel>self.parts[0]).is_sparse(query)
        if sparse:
            n_touched = (<CoRatingKernel>self.parts[0]).add_sparse(query, sums, NULL, row.support)
            touched = row.support
        row.n_support = n_touched if sparse else -1
        for p in range(1 if sparse else 0, self.n_parts):
            (<CoRatingKernel>self.parts[p]).add_dense(query, sums + self.starts[p], NULL)

        width = (<CoRatingKernel>self.parts[0]).n_sums
        for t in range(n_touched):
            chosen[n] = touched[t]
            n += sums[touched[t] * width] >= self.min_support
        for column in range(self.columns.shape[0]):
            p = self.columns[column, 0]
            width = (<CoRatingKernel>self.parts[p]).n_sums
            sums = row.scratch + self.starts[p] + self.columns[column, 1]
            out = <double*>chosen + (1 + column) * n
            for t in range(n):
                out[t] = sums[chosen[t] * width]

        if not sparse:
            memset(row.scratch, 0, self.starts[self.n_parts] * sizeof(double))
        for p in range(self.n_parts if sparse else 0):
            width, sums = (<CoRatingKernel>self.parts[p]).n_sums, row.scratch + self.starts[p]
            for column in range(width):
                for t in range(n_touched):
                    sums[touched[t] * width + column] = 0
        return n

    cdef int call(self, Py_ssize_t query, Row row, Py_ssize_t n) except -1:
        cdef const int64_t* chosen = <int64_t*>(row.scratch + self.starts[self.n_parts])
        cdef Py_ssize_t t, target, start = <double*>chosen - row.buffer
        cdef dict sums = {}
        cdef bint listed = self.n_parts > 0
        targets = None
        if listed:
            # A copy, since the function may edit or keep what it gets.
            block = row.storage[0][start:start + (1 + len(self.names)) * n].copy()
            targets = block[:n].view(INT64)
            for t in range(len(self.names)):
                sums[self.names[t]] = block[(1 + t) * n:(2 + t) * n]
        cdef const double[:] sims = self.caller.similarities(query, targets, n, sums)
        for t in range(n):
            target = chosen[t] if listed else t
            if not fabs(sims[t]) < LARGEST_SIMILARITY:
                raise self.caller.bad_value(query, target, sims[t])
            row.buffer[target] = sims[t]
        return 0
