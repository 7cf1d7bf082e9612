"""One epoch of each of Surprise's baseline estimators, summed in its order to match its bits."""

from ._lists cimport Lists

import numpy as np


def best_biases(Lists lists, double mean, const double[::1] column_biases, double penalty):
    """Each row's regularised bias, given those of the columns: half an epoch of ALS."""
    result = np.empty(lists.n_rows)
    cdef double[::1] biases = result
    cdef Py_ssize_t row, t
    cdef double total
    with nogil:
        for row in range(lists.n_rows):
            total = 0
            for t in range(lists.starts[row], lists.starts[row + 1]):
                total += lists.values[t] - mean - column_biases[lists.columns[t]]
            biases[row] = total / (penalty + lists.size(row)) if lists.size(row) else 0
    return result


def descend(
    Lists by_user,
    double mean,
    double[::1] user_biases,
    double[::1] item_biases,
    double rate,
    double penalty,
):
    """One epoch of SGD, in place."""
    cdef Py_ssize_t user, item, t
    cdef double error
    with nogil:
        for user in range(by_user.n_rows):
            for t in range(by_user.starts[user], by_user.starts[user + 1]):
                item = by_user.columns[t]
                error = by_user.values[t] - (mean + user_biases[user] + item_biases[item])
                user_biases[user] += rate * (error - penalty * user_biases[user])
                item_biases[item] += rate * (error - penalty * item_biases[item])
