from libc.stdint cimport int32_t, int64_t


cdef class Lists:
    cdef readonly object offsets, index, value
    cdef readonly Py_ssize_t n_rows, n_columns, n_entries
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] columns
    cdef const double[::1] values
    cdef object _sizes, _means, _stds

    cdef inline Py_ssize_t size(self, Py_ssize_t row) noexcept nogil:
        return self.starts[row + 1] - self.starts[row]
