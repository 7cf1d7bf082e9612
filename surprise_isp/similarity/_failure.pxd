cdef void record_failure(error) noexcept
cdef bint has_failed() noexcept nogil
cdef int raise_failure() except -1
