"""What one co-rating adds to the sums of a pair, for every way of going through the ratings."""

# The kinds of sums, each named by its number.
cdef enum:
    COUNT = 1
    DIFFERENCES = 2  # The count and (a - b)^2.
    PRODUCTS = 4  # The count, a^2, ab and b^2.
    MOMENTS = 6  # The count, a, a^2, b, ab and b^2.


cdef inline void write_terms(int n_sums, double a, double b, double* terms) noexcept nogil:
    """A constant `n_sums` leaves no branch."""
    terms[0] = 1
    if n_sums == DIFFERENCES:
        terms[1] = (a - b) * (a - b)
    elif n_sums == PRODUCTS:
        terms[1], terms[2], terms[3] = a * a, a * b, b * b
    elif n_sums == MOMENTS:
        terms[1], terms[2], terms[3], terms[4], terms[5] = a, a * a, b, a * b, b * b
