"""Reads Surprise's `Prediction` tuples by the million."""

cimport cython
from libc.stdint cimport uint8_t

from ..runtime._portable cimport allow_interrupt
from ..runtime._tuples cimport prefetch_row

import numpy as np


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
