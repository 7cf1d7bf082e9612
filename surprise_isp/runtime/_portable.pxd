"""The few things that each C compiler spells its own way."""

from cpython.exc cimport PyErr_CheckSignals

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define ISP_WIDE __attribute__((target_clones("avx512f", "avx2", "default")))
    #else
    #define ISP_WIDE
    #endif

    #if defined(_MSC_VER)
    #define isp_prefetch(address) ((void)(address))
    #define isp_acquire(slot) (*(void *volatile *)(slot))
    #define isp_release(slot, value) (*(void *volatile *)(slot) = (value))
    #else
    #define isp_prefetch(address) __builtin_prefetch(address)
    #define isp_acquire(slot) __atomic_load_n(slot, __ATOMIC_ACQUIRE)
    #define isp_release(slot, value) __atomic_store_n(slot, value, __ATOMIC_RELEASE)
    #endif
    """
    # Return type of a module-private function that is compiled once per vector width, where the
    # compiler can pick one at run time. Every width gives the same bits.
    ctypedef void wide "ISP_WIDE void"
    # An output that overlaps no input, which lets the loop that writes it vectorise.
    ctypedef double* only_doubles "double *__restrict"
    ctypedef float* only_floats "float *__restrict"

    void prefetch "isp_prefetch"(const void* address) noexcept nogil
    void* load_acquire "isp_acquire"(void** slot) noexcept nogil
    void store_release "isp_release"(void** slot, void* value) noexcept nogil


cdef inline int allow_interrupt(Py_ssize_t step) except -1 nogil:
    """Lets Ctrl-C into a loop over all ratings, which cannot be cut into blocks."""
    if step & 0xFFFFF == 0xFFFFF:
        with gil:
            PyErr_CheckSignals()
    return 0
