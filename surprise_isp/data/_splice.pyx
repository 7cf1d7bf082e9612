"""Copies of CSR rows with some entries dropped and others added."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from ._csr cimport CSR

import numpy as np


def matching(CSR csr not None, CSR pairs not None):
    """Flags the entries that `pairs` has too, and counts them for each row."""
    arrays = np.zeros(csr.n_entries, np.bool_), np.zeros(csr.n_rows, np.int64)
    cdef uint8_t[::1] flags = arrays[0].view(np.uint8)
    cdef int64_t[::1] counts = arrays[1]
    cdef int32_t[::1] wanted_by = np.full(max(csr.n_columns, pairs.n_columns), -1, np.int32)
    cdef Py_ssize_t row, t
    with nogil:
        for row in range(csr.n_rows):
            for t in range(pairs.indptr[row], pairs.indptr[row + 1]):
                wanted_by[pairs.indices[t]] = <int32_t>row
            for t in range(csr.indptr[row], csr.indptr[row + (pairs.size(row) > 0)]):
                if wanted_by[csr.indices[t]] == row:
                    flags[t] = True
                    counts[row] += 1
    return arrays


def splice(
    CSR old not None,
    const uint8_t[::1] dropped,
    const int64_t[::1] n_dropped,
    CSR added not None,
    const int32_t[::1] sources,
    const int32_t[::1] new_columns,
    const int64_t[::1] indptr,
    int32_t[::1] indices,
    double[::1] data,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Fills those rows: what is left of the row `sources[row]` of `old`, then that of `added`.

    `new_columns` renumbers the columns, unless it is None. `indices` may be None too.
    """
    cdef Py_ssize_t row, source, t, place, first, n
    with nogil:
        for row in range(start, stop):
            source, place = sources[row], indptr[row]
            if source < old.n_rows:
                first, n = old.indptr[source], old.size(source)
                if n and n_dropped[source] == 0:
                    memcpy(&data[place], &old.data[first], n * sizeof(double))
                    if indices is not None:
                        memcpy(&indices[place], &old.indices[first], n * sizeof(int32_t))
                    place += n
                else:
                    for t in range(first, first + n):
                        if not dropped[t]:
                            data[place] = old.data[t]
                            if indices is not None:
                                indices[place] = old.indices[t]
                            place += 1
            for t in range(added.indptr[source], added.indptr[source + 1]):
                data[place] = added.data[t]
                if indices is not None:
                    indices[place] = added.indices[t]
                place += 1
            if indices is not None and new_columns is not None:
                for t in range(indptr[row], place):
                    indices[t] = new_columns[indices[t]]


def surviving_rows(
    const int32_t[::1] row_users,
    CSR by_user not None,
    const uint8_t[::1] dropped,
    const int64_t[::1] n_dropped,
    int32_t[::1] users,
    int32_t[::1] items,
):
    """Writes the user, and the item unless `items` is None, of each row that is not dropped."""
    cdef int64_t[::1] next_entry = by_user.arrays[0].copy()
    cdef Py_ssize_t t, entry, user, n = 0
    with nogil:
        for t in range(row_users.shape[0]):
            user = row_users[t]
            entry = next_entry[user]
            next_entry[user] += 1
            if n_dropped[user] == 0 or not dropped[entry]:
                users[n] = <int32_t>user
                if items is not None:
                    items[n] = by_user.indices[entry]
                n += 1
