cdef struct Paired:
    # Two similarities, in the place of one double of a row.
    float pearson
    float overlap
