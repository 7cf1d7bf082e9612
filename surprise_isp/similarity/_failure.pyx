"""Carries an exception out of a kernel, which cannot raise one.

A kernel that fails records the exception for its thread, and gives rows of zeros from then on.
Meanwhile nothing may be cached. Whoever released the GIL raises it on getting the GIL back.
"""

from cpython.ref cimport Py_DECREF, Py_INCREF


cdef extern from "pythread.h" nogil:
    ctypedef struct Py_tss_t
    Py_tss_t* PyThread_tss_alloc()
    int PyThread_tss_create(Py_tss_t* key)
    void* PyThread_tss_get(Py_tss_t* key)
    int PyThread_tss_set(Py_tss_t* key, void* value)


cdef Py_tss_t* pending = PyThread_tss_alloc()
if pending == NULL or PyThread_tss_create(pending) != 0:
    raise MemoryError


cdef void record_failure(error) noexcept:
    Py_INCREF(error)
    PyThread_tss_set(pending, <void*>error)


cdef bint has_failed() noexcept nogil:
    return PyThread_tss_get(pending) != NULL


cdef int raise_failure() except -1:
    if not has_failed():
        return 0
    error = <object>PyThread_tss_get(pending)
    Py_DECREF(error)
    PyThread_tss_set(pending, NULL)
    raise error
