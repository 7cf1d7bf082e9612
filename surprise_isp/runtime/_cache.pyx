"""Results that kernels keep for later, within a budget of bytes.

Entries are never changed or evicted, so readers need no lock. Once the budget is spent, further
results are recomputed when needed.
"""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from ._portable cimport store_release

cdef enum:
    ALLOCATOR_OVERHEAD = 16


@cython.final
cdef class CacheBudget:
    """A budget that several memos share."""

    def __cinit__(self, Py_ssize_t limit):
        self.limit = limit
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)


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
            PyThread_acquire_lock(self.cache.lock, WAIT_LOCK)
            self.cache.used -= self.used
            PyThread_release_lock(self.cache.lock)
        free(self.entries)

    cdef void put(self, Py_ssize_t key, const void* entry, Py_ssize_t size) noexcept nogil:
        """Keeps a copy of the entry, if the budget allows."""
        cdef Py_ssize_t cost = size + ALLOCATOR_OVERHEAD
        cdef void* copy
        PyThread_acquire_lock(self.cache.lock, WAIT_LOCK)
        if self.entries[key] == NULL and self.cache.used + cost <= self.cache.limit:
            copy = malloc(size)
            if copy != NULL:
                memcpy(copy, entry, size)
                store_release(self.entries + key, copy)
                self.cache.used += cost
                self.used += cost
        PyThread_release_lock(self.cache.lock)
