"""A Cholesky inverse by SciPy's LAPACK, without the GIL, which its Python wrappers keep."""

from scipy.linalg.cython_lapack cimport sposv, spotrf, spotri


def invert(float[:, ::1] matrix):
    """Inverts a positive definite matrix's lower triangle in place; returns LAPACK's status.

    LAPACK is column-major, so it sees that triangle as the upper one.
    """
    cdef int n = <int>matrix.shape[0], status = 0
    with nogil:
        spotrf(b"U", &n, &matrix[0, 0], &n, &status)
        if status == 0:
            spotri(b"U", &n, &matrix[0, 0], &n, &status)
    return status


def solve(float[:, ::1] matrix, float[:, ::1] rows):
    """Replaces each row b by the x with matrix x = b. Returns LAPACK's status."""
    cdef int n = <int>matrix.shape[0], n_rows = <int>rows.shape[0], status = 0
    with nogil:
        sposv(b"U", &n, &n_rows, &matrix[0, 0], &n, &rows[0, 0], &n, &status)
    return status
