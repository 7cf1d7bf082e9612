"""Gram matrices for the regressions between items, and the EASE weights from an inverse."""

from libc.math cimport fabsf, pow
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memset

from ...data._csr cimport CSR
from ...runtime._portable cimport allow_interrupt

import numpy as np

cdef enum:
    TILE = 64


cdef struct Pair:
    float rated
    float residual


def fill_lower_rows(
    CSR by_item not None,
    CSR by_user not None,
    const double[::1] user_weights,
    float[:, :, ::1] grams,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Rows of X'WX, for the users' weights W and two users x items matrices X.

    One X is who rated what, and the other is the residuals that both `CSR`s hold.
    Each user's items must ascend. Only the lower triangles are written.
    """
    cdef Pair[::1] room = np.empty(by_item.n_rows + 1, [("rated", "f4"), ("residual", "f4")])
    cdef Pair* sums = &room[0]
    cdef const int32_t* items = &by_user.indices[0]
    cdef const double* residuals = &by_user.data[0]
    cdef Py_ssize_t item, t, e, user, other
    cdef float weight, weighted
    with nogil:
        for item in range(start, stop):
            memset(sums, 0, (item + 1) * sizeof(Pair))
            for t in range(by_item.indptr[item], by_item.indptr[item + 1]):
                user = by_item.indices[t]
                weight = <float>user_weights[user]
                weighted = weight * <float>by_item.data[t]
                e, other = by_user.indptr[user], -1
                # The user's row holds the item itself, which ends the walk.
                while other < item:
                    other = items[e]
                    sums[other].rated += weight
                    sums[other].residual += weighted * <float>residuals[e]
                    e += 1
            for other in range(item + 1):
                grams[0, item, other] = sums[other].rated
                grams[1, item, other] = sums[other].residual


def add_sequences(
    CSR sequences not None, const int32_t[::1] places, double decay, Py_ssize_t reach,
    float[:, ::1] half_gram, float[:, ::1] targets,
):
    """The normal equations of the regression from a history so far to its next item.

    A history x weighs the item d places back by decay^d. `half_gram` plus its transpose is the sum
    of x x', and `targets[j]` the sum of x before item j. Both have a closed form over the pairs
    within `reach`, so no x is built. `places` is each item's row, or -1.
    """
    cdef double[::1] powers = decay ** np.arange(reach + 1.0)
    cdef Py_ssize_t user, t, back, first, row, column
    cdef double later
    with nogil:
        for user in range(sequences.n_rows):
            first = sequences.indptr[user]
            for t in range(first, sequences.indptr[user + 1]):
                allow_interrupt(t)
                row = places[sequences.indices[t]]
                if row < 0:
                    continue
                # The squared weights that this rating has in the histories that follow it.
                later = (1 - pow(decay, 2 * (sequences.indptr[user + 1] - 1 - t))) / (1 - decay**2)
                half_gram[row, row] += <float>(later / 2)
                for back in range(1, min(reach, t - first) + 1):
                    column = places[sequences.indices[t - back]]
                    if column >= 0:
                        half_gram[row, column] += <float>(powers[back] * later)
                        targets[row, column] += <float>powers[back - 1]


def weights_from_inverse(const float[:, ::1] inverse):
    """EASE's -P_ji / P_ii in row j, from the lower triangle of the inverse Gram matrix P.

    Returns the weights quantised to 16-bit steps, and the size of a step.
    """
    cdef Py_ssize_t n = inverse.shape[0], j, i, row_tile, column_tile
    result = np.zeros((n, n), np.int16)
    cdef int16_t[:, ::1] steps = result
    cdef float[::1] scales = np.empty(n, np.float32)
    cdef float largest = 1e-9, in_row
    with nogil:
        for j in range(n):
            scales[j] = 1 / inverse[j, j]
            in_row = 0
            for i in range(j):
                in_row = max(in_row, fabsf(inverse[j, i]) * max(scales[i], scales[j]))
            largest = max(largest, in_row)
        for j in range(n):
            scales[j] *= -32000 / largest
        for row_tile in range((n + TILE - 1) // TILE):
            for column_tile in range(row_tile + 1):
                for j in range(row_tile * TILE, min(n, (row_tile + 1) * TILE)):
                    for i in range(column_tile * TILE, min(j, (column_tile + 1) * TILE)):
                        steps[j, i] = nearest(inverse[j, i] * scales[i])
                        steps[i, j] = nearest(inverse[j, i] * scales[j])
    return result, largest / 32000.0


cdef inline int16_t nearest(float value) noexcept nogil:
    return <int16_t>(value + (<float>0.5 if value > 0 else <float>-0.5))
