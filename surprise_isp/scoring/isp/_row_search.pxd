from libc.stdint cimport int32_t

from ...similarity._kernel cimport Row
from ._substitutes cimport SubstituteScratch, SubstituteSearch

cdef enum:
    WALKED_GROUPS = 96


cdef class RowSearch(SubstituteSearch):
    cdef void load(self, Py_ssize_t query, Row row) noexcept nogil
    cdef void scan_all(
        self, const int32_t* needed, const int32_t* left, Py_ssize_t n, SubstituteScratch scratch
    ) noexcept nogil
    cdef Py_ssize_t rank(self, SubstituteScratch scratch) noexcept nogil
    cdef void walk(self, Py_ssize_t scan_cost, SubstituteScratch scratch) noexcept nogil
