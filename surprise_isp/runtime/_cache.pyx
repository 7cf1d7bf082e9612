"""Results that kernels keep for later, within a budget of bytes.

Entries are never changed or evicted, and no lock is taken that a fork could leave held. Once the
budget is spent, further results are recomputed when needed.
"""

cimport cython
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from ._portable cimport add_atomically, publish

cdef enum:
    ALLOCATOR_OVERHEAD = 16


@cython.final
cdef class CacheBudget:
    """A budget that several memos share."""

    def __cinit__(self, Py_ssize_t limit):
        self.limit = limit


@cython.final
@cython.no_gc_clear
cdef class Memo:
    """Blocks of bytes under the keys 0 to n_keys - 1."""

    def __cinit__(self, CacheBudget cache not None, Py_ssize_t n_keys):
        self.cache = cache
        self.entries = <void**>calloc(n_keys + 1, sizeof(void*))
        if self.entries == NULL:
            raise MemoryError
        self.n_keys = n_keys

    def __dealloc__(self):
        cdef Py_ssize_t key
        if self.used:
            for key in range(self.n_keys):
                free(self.entries[key])
            add_atomically(&self.cache.used, -self.used)
        free(self.entries)

    cdef void put(self, Py_ssize_t key, const void* entry, Py_ssize_t size) noexcept nogil:
        """Keeps a copy of the entry, if the budget allows."""
        cdef Py_ssize_t cost = size + ALLOCATOR_OVERHEAD
        cdef void* copy = NULL
        if add_atomically(&self.cache.used, cost) <= self.cache.limit:
            copy = malloc(size)
        if copy != NULL:
            memcpy(copy, entry, size)
            if publish(self.entries + key, copy):
                add_atomically(&self.used, cost)
                return
        free(copy)
        add_atomically(&self.cache.used, -cost)
