"""Each row's best n, and those as Python lists."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..runtime._select cimport Selector
from ..runtime._tuples cimport named_tuple, set_field

import numpy as np


def best_columns(
    const double[:, ::1] scores, const int32_t[:, ::1] items, const int32_t[::1] ranks, Py_ssize_t n
):
    """For each row, the columns of its n best scores above -inf, or -1; ties go by rank."""
    result = np.full((scores.shape[0], n), -1, np.int64)
    cdef int64_t[:, ::1] columns = result
    cdef int32_t[::1] column_of = np.empty(ranks.shape[0], np.int32)
    cdef Selector selector = Selector(scores.shape[1])
    cdef Py_ssize_t row, t, count
    with nogil:
        for row in range(scores.shape[0]):
            count = 0
            for t in range(scores.shape[1]):
                if items[row, t] >= 0:
                    selector.keys[count], selector.ids[count] = scores[row, t], ranks[items[row, t]]
                    column_of[selector.ids[count]] = <int32_t>t
                    count += 1
            for t in range(selector.best(count, n, -INFINITY)):
                columns[row, t] = column_of[selector.ids[t]]
    return result


def close_gaps(ids, values):
    """Moves the entries with ids of 0 or more together in place, into SciPy's CSR arrays."""
    cdef Py_ssize_t row, t, n = 0, width = ids.shape[1]
    arrays = values.reshape(-1), ids.reshape(-1), np.zeros(len(ids) + 1, np.int64)
    cdef double[::1] data = arrays[0]
    cdef int32_t[::1] indices = arrays[1]
    cdef int64_t[::1] indptr = arrays[2]
    with nogil:
        for row in range(indptr.shape[0] - 1):
            for t in range(row * width, (row + 1) * width):
                indices[n], data[n] = indices[t], data[t]
                n += indices[n] >= 0
            indptr[row + 1] = n
    # SciPy would widen the ids to the type of `indptr`.
    return arrays[0][:n], arrays[1][:n], arrays[2].astype(np.int32 if n < 2**31 else np.int64)


def named_pairs(kind, list raw_ids, const int32_t[:, ::1] ids, const double[:, ::1] values):
    """Yields a list of `kind` tuples for each row, as far as its ids go."""
    cdef list entries
    cdef Py_ssize_t row, t
    for row in range(ids.shape[0]):
        entries = []
        for t in range(ids.shape[1]):
            if ids[row, t] >= 0:
                entry = named_tuple(kind, 2)
                set_field(entry, 0, raw_ids[ids[row, t]])
                set_field(entry, 1, values[row, t])
                entries.append(entry)
        yield entries


def named_lists(
    kind, list item_ids, const int32_t[:, ::1] items, const double[:, ::1] scores,
    const double[:, ::1] estimates, const uint8_t[:, ::1] personalized,
):
    """A list of `kind` tuples for each row, as far as its items go."""
    cdef list lists = [], entries
    cdef Py_ssize_t row, t
    for row in range(items.shape[0]):
        entries = []
        for t in range(items.shape[1]):
            if items[row, t] >= 0:
                entry = named_tuple(kind, 4)
                set_field(entry, 0, item_ids[items[row, t]])
                set_field(entry, 1, scores[row, t])
                set_field(entry, 2, estimates[row, t])
                set_field(entry, 3, personalized[row, t] != 0)
                entries.append(entry)
        lists.append(entries)
    return lists
