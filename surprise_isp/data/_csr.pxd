from libc.stdint cimport int32_t, int64_t


cdef class CSR:
    cdef readonly Py_ssize_t n_rows, n_columns, n_entries
    # Python sees the arrays behind these three, under the same names.
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef const double[::1] data
    cdef tuple arrays
    cdef object _sizes, _means, _stds

    cdef inline Py_ssize_t size(self, Py_ssize_t row) noexcept nogil:
        return self.indptr[row + 1] - self.indptr[row]
