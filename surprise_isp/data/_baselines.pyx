"""One epoch of each of Surprise's baseline estimators, summed in its order to match its bits."""

from ._csr cimport CSR

import numpy as np


def best_biases(CSR csr, double mean, const double[::1] column_biases, double penalty):
    """Each row's regularised bias, given those of the columns: half an epoch of ALS."""
    result = np.empty(csr.n_rows)
    cdef double[::1] biases = result
    cdef Py_ssize_t row, t
    cdef double total
    with nogil:
        for row in range(csr.n_rows):
            total = 0
            for t in range(csr.indptr[row], csr.indptr[row + 1]):
                total += csr.data[t] - mean - column_biases[csr.indices[t]]
            biases[row] = total / (penalty + csr.size(row)) if csr.size(row) else 0
    return result


def descend(
    CSR by_user,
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
            for t in range(by_user.indptr[user], by_user.indptr[user + 1]):
                item = by_user.indices[t]
                error = by_user.data[t] - (mean + user_biases[user] + item_biases[item])
                user_biases[user] += rate * (error - penalty * user_biases[user])
                item_biases[item] += rate * (error - penalty * item_biases[item])
