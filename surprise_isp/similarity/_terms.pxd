"""What one co-rating adds to the sums of a pair, for every way of going through the ratings."""

# The kinds of sums, each named by its number.
cdef enum:
    COUNT = 1
    DIFFERENCES = 2  # The count and (a - b)^2.
    PRODUCTS = 4  # The count, a^2, ab and b^2.
    MOMENTS = 6  # The count, a, a^2, b, ab and b^2.


cdef inline void add_if(bint rated, double* total, double term) noexcept nogil:
    total[0] += term if rated else 0


cdef inline void add_terms(
    int n_sums, double a, double b, bint rated, double* sums, Py_ssize_t stride
) noexcept nogil:
    """Adds to the sums that follow the count. A constant `n_sums` leaves no branch."""
    if n_sums == DIFFERENCES:
        add_if(rated, sums + stride, (a - b) * (a - b))
    elif n_sums == PRODUCTS:
        add_if(rated, sums + stride, a * a)
        add_if(rated, sums + 2 * stride, a * b)
        add_if(rated, sums + 3 * stride, b * b)
    elif n_sums == MOMENTS:
        add_if(rated, sums + stride, a)
        add_if(rated, sums + 2 * stride, a * a)
        add_if(rated, sums + 3 * stride, b)
        add_if(rated, sums + 4 * stride, a * b)
        add_if(rated, sums + 5 * stride, b * b)
