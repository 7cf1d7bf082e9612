from ._co_rating cimport CoRatingKernel


cpdef enum Formula:
    PLAIN
    JACCARD
    RELEVANT_JACCARD
    OVERLAP_COSINE
    TRIANGLE


cdef class CountKernel(CoRatingKernel):
    pass
