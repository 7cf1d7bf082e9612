from libc.math cimport exp, fabs


cdef inline double sigmoid(double t) noexcept nogil:
    return 1 / (1 + exp(-t))


cdef inline double proximity_and_significance(double a, double b, double middle) noexcept nogil:
    """The first two factors of NHSM's PSS: proximity x significance x singularity."""
    return sigmoid(-fabs(a - b)) * sigmoid(fabs(a - middle) * fabs(b - middle))


cdef inline double rating_preference(const double* a, const double* b) noexcept nogil:
    """NHSM's user rating preference (URP), from each side's (mean, standard deviation)."""
    return sigmoid(-fabs(a[0] - b[0]) * fabs(a[1] - b[1]))
