cimport cython

from ._portable cimport load_acquire, prefetch_lines

cdef enum:
    ALLOCATOR_OVERHEAD = 16  # Bytes for each entry.


@cython.final
cdef class CacheBudget:
    cdef readonly Py_ssize_t limit
    cdef readonly Py_ssize_t used


@cython.final
@cython.no_gc_clear
cdef class Memo:
    cdef CacheBudget cache
    cdef void** entries
    cdef Py_ssize_t n_keys
    # The bytes of its own entries, and how full the whole cache may be after it adds one.
    cdef Py_ssize_t used, limit

    cdef inline const void* get(self, Py_ssize_t key) noexcept nogil:
        return load_acquire(self.entries + key)

    cdef inline void prefetch_entry(self, Py_ssize_t key, Py_ssize_t size) noexcept nogil:
        if self.get(key) != NULL:
            prefetch_lines(self.get(key), size, 20)

    cdef void put(self, Py_ssize_t key, const void* entry, Py_ssize_t size) noexcept nogil


@cython.final
cdef class ScratchPool:
    cdef list idle

    cdef object take(self)
    cdef int give_back(self, scratch) except -1
