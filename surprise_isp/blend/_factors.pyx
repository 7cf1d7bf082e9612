"""Half a step of variational ALS: a ridge regression for each CSR row of residuals.

It gives one side's factors from the other's. A row of `others` holds a factor vector's posterior
mean and then its variances. Adding those to the Gram matrix's diagonal is what keeps the
factorisation from overfitting. `fixed` is the place of the constant 1 in a vector.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..data._csr cimport CSR
from ..runtime._portable cimport only_doubles, only_floats, prefetch, wide

import numpy as np

cdef enum:
    CHUNK = 64  # Vectors that are gathered at once.
    AHEAD = 8  # A prefetch distance, in ratings.
    FEW = 12  # Up to this many ratings, no Gram matrix is built.
    # Passes of coordinate descent that leave an error well below a factor's uncertainty.
    FULL_PASSES = 12


cdef struct System:
    # The normal equations: (gram + penalties) x = target.
    float gram[WIDTH * WIDTH]
    float variances[WIDTH]
    double target[WIDTH]
    # The whole diagonal's inverse, and 0 at the place that must not move.
    double pivots[WIDTH]


cdef wide gather(
    const float* others, const int32_t* ids, const double* residuals, Py_ssize_t n,
    Py_ssize_t n_known, only_floats chunk, only_floats variances, only_doubles target,
) noexcept nogil:
    """Copies n vectors into the chunk, and adds up their part. Prefetch may read `n_known` ids."""
    cdef Py_ssize_t t, k
    cdef const float* other
    for t in range(n):
        for k in range(4 if t + AHEAD < n_known else 0):
            prefetch(others + 2 * WIDTH * <Py_ssize_t>ids[t + AHEAD] + 16 * k)
        other = others + 2 * WIDTH * <Py_ssize_t>ids[t]
        for k in range(WIDTH):
            chunk[t * WIDTH + k] = other[k]
            variances[k] += other[WIDTH + k]
            target[k] += residuals[t] * other[k]


cdef wide add_block(
    const float* left, const float* right, Py_ssize_t n, only_floats block
) noexcept nogil:
    """Register blocking: adds to eight rows of 16 columns of the Gram matrix."""
    cdef float sums[8][16]
    cdef Py_ssize_t t, row, k
    for row in range(8):
        for k in range(16):
            sums[row][k] = block[row * WIDTH + k]
    for t in range(n):
        for k in range(16):
            sums[0][k] += left[t * WIDTH] * right[t * WIDTH + k]
            sums[1][k] += left[t * WIDTH + 1] * right[t * WIDTH + k]
            sums[2][k] += left[t * WIDTH + 2] * right[t * WIDTH + k]
            sums[3][k] += left[t * WIDTH + 3] * right[t * WIDTH + k]
            sums[4][k] += left[t * WIDTH + 4] * right[t * WIDTH + k]
            sums[5][k] += left[t * WIDTH + 5] * right[t * WIDTH + k]
            sums[6][k] += left[t * WIDTH + 6] * right[t * WIDTH + k]
            sums[7][k] += left[t * WIDTH + 7] * right[t * WIDTH + k]
    for row in range(8):
        for k in range(16):
            block[row * WIDTH + k] = sums[row][k]


cdef void build(
    CSR rows, Py_ssize_t row, const float* others, const double* penalties, Py_ssize_t fixed,
    System* system,
) noexcept nogil:
    cdef float chunk[CHUNK * WIDTH]
    cdef Py_ssize_t start = rows.indptr[row], stop = rows.indptr[row + 1], n, k, band
    memset(system, 0, sizeof(System))
    while start < stop:
        n = min(stop - start, <Py_ssize_t>CHUNK)
        gather(
            others, &rows.indices[start], &rows.data[start], n, rows.n_entries - start, chunk,
            system.variances, system.target,
        )
        for band in range(WIDTH // 8):
            for k in range(WIDTH // 16):
                add_block(
                    chunk + 8 * band, chunk + 16 * k, n, system.gram + 8 * band * WIDTH + 16 * k
                )
        start += n
    for k in range(WIDTH):
        system.gram[k * WIDTH + k] += system.variances[k]
        system.pivots[k] = 1 / (system.gram[k * WIDTH + k] + penalties[k])
    system.pivots[fixed] = 0


cdef wide subtract_product(const float* gram, const double* x, only_doubles out) noexcept nogil:
    cdef Py_ssize_t row, k
    for row in range(WIDTH):
        for k in range(WIDTH):
            out[k] -= x[row] * gram[row * WIDTH + k]


cdef wide descend(
    const System* system, const double* penalties, Py_ssize_t n_passes, only_doubles gradient,
    only_doubles x,
) noexcept nogil:
    """Coordinate descent (Gauss-Seidel). What it adds to x is linear in the gradient."""
    cdef Py_ssize_t row, k, _
    cdef double step
    for _ in range(n_passes):
        for row in range(WIDTH):
            step = (gradient[row] - penalties[row] * x[row]) * system.pivots[row]
            x[row] += step
            for k in range(WIDTH):
                gradient[k] -= step * system.gram[row * WIDTH + k]


cdef void solve(
    const System* system, const double* penalties, const float* prior, Py_ssize_t n_passes,
    double* x,
) noexcept nogil:
    """Moves x towards the solution."""
    cdef double gradient[WIDTH]
    cdef Py_ssize_t k
    memcpy(gradient, system.target, sizeof(gradient))
    subtract_product(system.gram, x, gradient)
    for k in range(WIDTH):
        x[k] -= prior[k]
    descend(system, penalties, n_passes, gradient, x)
    for k in range(WIDTH):
        x[k] += prior[k]


cdef inline double dot(const float* a, const float* b) noexcept nogil:
    cdef float sums[8]
    cdef Py_ssize_t k
    for k in range(8):
        sums[k] = a[k] * b[k] + a[k + 8] * b[k + 8]
        sums[k] += a[k + 16] * b[k + 16] + a[k + 24] * b[k + 24]
    return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]))


cdef wide step_of_few(
    const float* others, const int32_t* ids, const double* residuals, Py_ssize_t n,
    const float* prior, const double* penalties, double noise, Py_ssize_t fixed, only_floats own,
) noexcept nogil:
    """One Jacobi-preconditioned gradient step with an exact line search.

    That is enough, since a few ratings hardly couple the factors.
    """
    cdef float gradient[WIDTH]
    cdef float stiffness[WIDTH]
    cdef float diagonal[WIDTH]
    cdef float direction[WIDTH]
    cdef const float* other
    cdef Py_ssize_t t, k
    cdef float miss, length
    cdef double curvature = 1e-30
    for k in range(WIDTH):
        stiffness[k] = diagonal[k] = <float>penalties[k]
        gradient[k] = stiffness[k] * (prior[k] - own[k])
    for t in range(n):
        other = others + 2 * WIDTH * <Py_ssize_t>ids[t]
        miss = <float>(residuals[t] - dot(other, own))
        for k in range(WIDTH):
            gradient[k] += miss * other[k] - other[WIDTH + k] * own[k]
            stiffness[k] += other[WIDTH + k]
            diagonal[k] += other[WIDTH + k] + other[k] * other[k]
    for k in range(WIDTH):
        direction[k] = gradient[k] / diagonal[k]
        own[WIDTH + k] = <float>noise / diagonal[k]
    direction[fixed] = own[WIDTH + fixed] = 0
    for t in range(n):
        curvature += dot(others + 2 * WIDTH * <Py_ssize_t>ids[t], direction) ** 2
    for k in range(WIDTH):
        stiffness[k] *= direction[k]
    length = <float>(dot(gradient, direction) / (curvature + dot(stiffness, direction)))
    for k in range(WIDTH):
        own[k] += length * direction[k]


def improve(
    CSR rows not None,
    const float[:, ::1] others,
    const float[:, ::1] priors,
    const double[:, ::1] all_penalties,
    double noise,
    Py_ssize_t fixed,
    float[:, ::1] own,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """A step for those rows of `own`.

    A penalty is the noise over the prior's variance. One row of them may serve for all rows.
    """
    cdef const double* penalties
    cdef System system
    cdef double x[WIDTH]
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(start, stop):
            penalties = &all_penalties[row if all_penalties.shape[0] > 1 else 0, 0]
            if rows.size(row) <= FEW:
                step_of_few(
                    &others[0, 0], &rows.indices[0] + rows.indptr[row],
                    &rows.data[0] + rows.indptr[row], rows.size(row), &priors[row, 0],
                    penalties, noise, fixed, &own[row, 0],
                )
                continue
            build(rows, row, &others[0, 0], penalties, fixed, &system)
            for k in range(WIDTH):
                x[k] = own[row, k]
            solve(&system, penalties, &priors[row, 0], 1 + (rows.size(row) > 50), x)
            for k in range(WIDTH):
                own[row, k], own[row, WIDTH + k] = <float>x[k], <float>(noise * system.pivots[k])


def fold_in(
    CSR rows not None,
    const float[:, ::1] others,
    const float[:, ::1] priors,
    const double[::1] penalties,
    Py_ssize_t fixed,
    const int32_t[::1] chosen,
    double[:, ::1] factors,
):
    """The factors of the chosen rows, each solved from its prior on."""
    cdef System system
    cdef double x[WIDTH]
    cdef Py_ssize_t t, k
    with nogil:
        for t in range(chosen.shape[0]):
            build(rows, chosen[t], &others[0, 0], &penalties[0], fixed, &system)
            for k in range(WIDTH):
                x[k] = priors[chosen[t], k]
            solve(&system, &penalties[0], &priors[chosen[t], 0], FULL_PASSES, x)
            memcpy(&factors[chosen[t], 0], x, sizeof(x))


def influences(
    CSR rows not None, const float[:, ::1] others, const double[::1] penalties, Py_ssize_t fixed,
    Py_ssize_t row,
):
    """For each entry of the row, what a unit of its residual adds to the row's `fold_in`."""
    result = np.zeros((rows.size(row), WIDTH))
    cdef double[:, ::1] steps = result
    cdef System system
    cdef double gradient[WIDTH]
    cdef Py_ssize_t t, k
    with nogil:
        build(rows, row, &others[0, 0], &penalties[0], fixed, &system)
        for t in range(rows.size(row)):
            for k in range(WIDTH):
                gradient[k] = others[rows.indices[rows.indptr[row] + t], k]
            descend(&system, &penalties[0], FULL_PASSES, gradient, &steps[t, 0])
    return result


cdef wide sum_rows(
    const float* others, const int32_t* ids, const double* weights, Py_ssize_t n, only_floats out
) noexcept nogil:
    cdef float sums[WIDTH]
    cdef float weight
    cdef const float* other
    cdef Py_ssize_t t, k
    memset(sums, 0, sizeof(sums))
    for t in range(n):
        other = others + WIDTH * <Py_ssize_t>ids[t]
        weight = 1 if weights == NULL else <float>weights[t]
        for k in range(16):
            sums[k] += weight * other[k]
            sums[16 + k] += weight * other[16 + k]
    memcpy(out, sums, sizeof(sums))


def multiply(
    CSR rows not None, bint by_data, const float[:, ::1] others, float[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Those rows of the matrix, or of its pattern of ones, times `others`."""
    cdef Py_ssize_t row, first
    with nogil:
        for row in range(start, stop):
            first = rows.indptr[row]
            if rows.size(row):
                sum_rows(
                    &others[0, 0], &rows.indices[first], &rows.data[first] if by_data else NULL,
                    rows.size(row), &out[row, 0],
                )
