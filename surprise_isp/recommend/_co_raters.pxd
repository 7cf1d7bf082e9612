cimport cython
from libc.stdint cimport int32_t

from ..data._csr cimport CSR
from ..runtime._cache cimport Memo
from ..runtime._select cimport Selector

cdef enum:
    N_LINKS = 50


cdef struct Shared:
    # Over the raters of both items: how many, their weight, and their weighted residuals' product.
    float count
    float weight
    float agreement


cdef struct Budget:
    # How many ratings a walk may read.
    Py_ssize_t in_all
    Py_ssize_t of_user


cdef struct Link:
    int32_t rank
    float weight


@cython.final
cdef class WalkScratch:
    cdef Shared[::1] shared
    cdef int32_t[::1] touched
    cdef Link[::1] links
    cdef Selector selector


@cython.final
cdef class CoRaters:
    cdef CSR by_user, by_item
    cdef const double[::1] user_weights, user_offsets, item_biases
    cdef double[::1] masses, energies
    cdef double unit

    cdef Py_ssize_t walk(
        self, Py_ssize_t item, CSR rows, Budget budget, bint with_agreement, WalkScratch scratch
    ) noexcept nogil


@cython.final
cdef class SparseLinks:
    cdef CoRaters co_raters
    cdef CSR tail_rows
    cdef const int32_t[::1] ranks
    cdef Py_ssize_t n_head
    cdef Memo memo

    cdef const Link* compute(self, Py_ssize_t item, WalkScratch scratch) noexcept nogil

    cdef inline void prefetch_links(self, Py_ssize_t item) noexcept nogil:
        self.memo.prefetch_entry(item, N_LINKS * sizeof(Link))

    cdef inline const Link* of(self, Py_ssize_t item, WalkScratch scratch) noexcept nogil:
        """Ends with a rank of -1. Valid until the scratch is next used."""
        cdef const Link* links = <const Link*>self.memo.get(item)
        return links if links != NULL else self.compute(item, scratch)
