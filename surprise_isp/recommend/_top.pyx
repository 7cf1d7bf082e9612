"""Each row's best n, and those as Python lists."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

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


def named_lists(
    kind, list item_ids, const int32_t[:, ::1] items, const double[:, ::1] scores,
    const double[:, ::1] estimates, list personalized,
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
                set_field(entry, 3, personalized[row])
                entries.append(entry)
        lists.append(entries)
    return lists
