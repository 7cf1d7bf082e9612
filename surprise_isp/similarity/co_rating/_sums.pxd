from ._summing cimport SumsKernel


cpdef enum Formula:
    PLAIN
    JACCARD
    RELEVANT_JACCARD
    OVERLAP_COSINE
    TRIANGLE


cdef class CountKernel(SumsKernel):
    pass
