"""SciPy's LAPACK without the GIL, which its Python wrappers keep."""

from scipy.linalg.cython_lapack cimport spotrf, spotri


def invert(float[:, ::1] matrix):
    """Returns LAPACK's status. Our lower triangle is the upper one in its order."""
    cdef int n = <int>matrix.shape[0], status = 0
    with nogil:
        spotrf(b"U", &n, &matrix[0, 0], &n, &status)
        if status == 0:
            spotri(b"U", &n, &matrix[0, 0], &n, &status)
    return status
