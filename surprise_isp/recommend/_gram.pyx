"""The two Gram matrices of the most rated items, and the EASE weights from their inverses."""

from libc.math cimport fabsf
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memset

from ..data._csr cimport CSR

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
