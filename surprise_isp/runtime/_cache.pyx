"""What kernels keep between calls: results, within a budget of bytes, and working memory.

Results are never changed or evicted, and are published by compare-and-swap, so there is no lock
that a fork could leave held. Once the budget is spent, further ones are recomputed when needed.
"""

cimport cython
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from ._portable cimport add_atomically, publish

from contextlib import contextmanager
from types import GenericAlias


@cython.final
cdef class CacheBudget:
    """The bytes that a model's `cache_mb` allows, which all its memos share."""

    def __cinit__(self, Py_ssize_t limit):
        self.limit = limit


@cython.final
@cython.no_gc_clear
cdef class Memo:
    """Blocks of bytes under the keys 0 to n_keys - 1.

    A memo of `large` entries leaves the last quarter of the budget to the others. Their entries,
    such as neighbour lists, take as long to compute as a whole row, and far less room.
    """

    def __cinit__(self, CacheBudget cache not None, Py_ssize_t n_keys, bint large=False):
        self.cache, self.limit = cache, cache.limit - large * (cache.limit // 4)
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
        if add_atomically(&self.cache.used, cost) <= self.limit:
            copy = malloc(size)
        if copy != NULL:
            memcpy(copy, entry, size)
            if publish(self.entries + key, copy):
                add_atomically(&self.used, cost)
                return
        free(copy)
        add_atomically(&self.cache.used, -cost)


@cython.final
cdef class ScratchPool:
    """Working memory that threads borrow, so that a short call need not allocate its own."""

    def __cinit__(self):
        self.idle = []

    @classmethod
    def __class_getitem__(cls, kind):
        return GenericAlias(cls, kind)

    cdef object take(self):
        """None if all are in use."""
        try:
            return self.idle.pop()
        except IndexError:
            return None

    cdef int give_back(self, scratch) except -1:
        self.idle.append(scratch)
        return 0

    @contextmanager
    def borrow(self, make):
        """One that an error may have left dirty is not taken back."""
        scratch = self.take() or make()
        yield scratch
        self.give_back(scratch)
