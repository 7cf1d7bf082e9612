"""Converts between arrays and Surprise's Python tuples: ratings and predictions."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from ..runtime._portable cimport allow_interrupt, prefetch
from ..runtime._tuples cimport AHEAD, prefetch_object, prefetch_row, untracked
from ._csr cimport CSR

import numpy as np

cdef enum:
    ROWS_PER_TURN = 1 << 13  # After that many, other threads and Ctrl-C get their turn.


cdef inline void prefetch_start(list rows) noexcept:
    cdef Py_ssize_t t
    for t in range(min(len(rows), 2 * AHEAD)):
        prefetch_object(PyList_GET_ITEM(rows, t))


@cython.boundscheck(True)
def read_entries(rows, Py_ssize_t n_rows, Py_ssize_t n_columns, bint with_values):
    """Offsets, ids and (on request) ratings of a trainset's `ur` or `ir`."""
    # Indexing would add missing keys to the caller's defaultdict.
    get = rows.get
    cdef list lists = [get(row, ()) for row in range(n_rows)]
    offsets = np.zeros(n_rows + 1, np.int64)
    cdef int64_t[::1] starts = offsets
    cdef Py_ssize_t r, t, column, place = 0
    for r in range(n_rows):
        prefetch_row(lists, r, 0)
        if type(lists[r]) is not list:
            lists[r] = list(lists[r])
        starts[r + 1] = starts[r] + len(lists[r])

    index = np.empty(starts[n_rows], np.int32)
    value = np.empty(starts[n_rows] if with_values else 0)
    cdef int32_t[::1] columns = index
    cdef double[::1] values = value
    cdef list entries
    for r in range(n_rows):
        entries = lists[r]
        if r + 1 < n_rows:
            prefetch_start(lists[r + 1])
        for t in range(starts[r + 1] - starts[r]):
            allow_interrupt(place)
            prefetch_row(entries, t, 2 if with_values else 0)
            entry = entries[t]
            column = entry[0]
            if not 0 <= column < n_columns:
                raise ValueError(f"The trainset holds the inner id {column}, out of its range.")
            columns[place] = <int32_t>column
            if with_values:
                values[place] = entry[1]
            place += 1
    return offsets, index, value


def write_entries(CSR csr, rows):
    """Fills a trainset's `ur` or `ir`."""
    cdef Py_ssize_t row, t
    cdef list ids = list(range(csr.n_columns))
    for row in range(csr.n_rows):
        allow_interrupt(row << 10 | 0x3FF)
        rows[row] = [
            untracked((ids[csr.indices[t]], csr.data[t]))
            for t in range(csr.indptr[row], csr.indptr[row + 1])
        ]
    return rows


def write_rows(
    list user_ids,
    list item_ids,
    const int32_t[::1] users,
    const int32_t[::1] items,
    const double[::1] ratings,
    bint with_times,
    const double[::1] times,
):
    """(user, item, rating) tuples, on request with the time or None as a fourth field."""
    cdef Py_ssize_t t, slot
    cdef uint64_t bits
    # Most ratings are one of a few values, so a direct-mapped cache lets them share their objects.
    cdef uint64_t known_bits[256]
    cdef list rows = [], known = [0.0] * 256
    memset(known_bits, 0, sizeof(known_bits))
    for t in range(users.shape[0]):
        if t + AHEAD < users.shape[0]:
            prefetch(PyList_GET_ITEM(user_ids, users[t + AHEAD]))
            prefetch(PyList_GET_ITEM(item_ids, items[t + AHEAD]))
        if t % ROWS_PER_TURN == 0:
            with nogil:
                pass
            PyErr_CheckSignals()
        memcpy(&bits, &ratings[t], sizeof(double))
        slot = (bits * 0x9E3779B97F4A7C15ULL) >> 56
        if known_bits[slot] != bits:
            known_bits[slot], known[slot] = bits, ratings[t]
        user, item, rating = user_ids[users[t]], item_ids[items[t]], known[slot]
        if not with_times:
            rows.append(untracked((user, item, rating)))
        else:
            time = None if times is None or isnan(times[t]) else <object>times[t]
            rows.append(untracked((user, item, rating, time)))
    return rows


cdef inline int32_t code_of(dict codes, raw) except -1:
    cdef int32_t code = find(codes, raw)
    if code < 0:
        code = <int32_t>len(codes)
        codes[raw] = code
    return code


def read_rows(list rows):
    """Raw ids and arrays from a dataset's (user, item, rating, timestamp) rows."""
    arrays = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32), np.empty(len(rows))
    cdef int32_t[::1] users = arrays[0], items = arrays[1]
    cdef double[::1] ratings = arrays[2]
    cdef dict user_codes = {}, item_codes = {}
    cdef Py_ssize_t t
    for t in range(users.shape[0]):
        allow_interrupt(t)
        user, item, ratings[t], _ = rows[t]
        users[t] = code_of(user_codes, user)
        items[t] = code_of(item_codes, item)
    return list(user_codes), list(item_codes), *arrays


cdef inline int32_t find(dict inner_of, raw) except -2:
    cdef PyObject* inner = PyDict_GetItemWithError(inner_of, raw)
    return -1 if inner == NULL else <object>inner


def inner_ids(dict inner_of, list raw_ids):
    """-1 stands for an unknown id."""
    result = np.empty(len(raw_ids), np.int32)
    cdef int32_t[::1] inner = result
    cdef Py_ssize_t t
    for t in range(inner.shape[0]):
        allow_interrupt(t)
        prefetch_row(raw_ids, t, 0)
        inner[t] = find(inner_of, raw_ids[t])
    return result


def inner_pairs(dict inner_user, dict inner_item, list rows):
    """The inner ids of (user, item, rating) rows; -1 stands for an unknown one."""
    user_result, item_result = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    cdef int32_t[::1] users = user_result, items = item_result
    cdef Py_ssize_t t
    for t in range(users.shape[0]):
        allow_interrupt(t)
        prefetch_row(rows, t, 3)
        try:
            user, item, _ = rows[t]
        except (TypeError, ValueError):
            raise ValueError(f"Expected (user, item, rating), got {rows[t]!r}.") from None
        users[t] = find(inner_user, user)
        items[t] = find(inner_item, item)
    return user_result, item_result


@cython.boundscheck(True)
def same_pairs(list predictions, list rows):
    """Whether both lists have the same users and items, in the same order."""
    if len(predictions) != len(rows):
        return False
    cdef Py_ssize_t t, field
    for t in range(len(rows)):
        prefetch_row(predictions, t, 0)
        prefetch_row(rows, t, 0)
        prediction, row = predictions[t], rows[t]
        for field in range(2):
            if prediction[field] is not row[field] and prediction[field] != row[field]:
                return False
    return True


@cython.boundscheck(True)
def read_predictions(list predictions, min_k):
    """The estimates, and whether each was possible and had at least `min_k` neighbours."""
    estimates, possible = np.empty(len(predictions)), np.empty(len(predictions), np.bool_)
    cdef double[::1] values = estimates
    cdef uint8_t[::1] flags = possible.view(np.uint8)
    cdef Py_ssize_t t
    for t in range(values.shape[0]):
        allow_interrupt(t)
        prefetch_row(predictions, t, 0)
        values[t], details = predictions[t][3], predictions[t][4]
        flags[t] = _is_possible(details if type(details) is dict else dict(details), min_k)
    return estimates, possible


cdef inline bint _is_possible(dict details, min_k) except -1:
    return not details.get("was_impossible") and details.get("actual_k", min_k) >= min_k
