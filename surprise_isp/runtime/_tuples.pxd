"""Reading and making Python tuples by the million."""

from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, PyTuple_SET_ITEM

from ._portable cimport prefetch

cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX >= 0x030E0000
    #define isp_reset_hash(row) (((PyTupleObject *)(row))->ob_hash = -1)
    #else
    #define isp_reset_hash(row) ((void)(row))
    #endif
    """
    void reset_hash "isp_reset_hash"(object)
    object allocate "PyType_GenericAlloc"(PyTypeObject*, Py_ssize_t)
    void PyObject_GC_UnTrack(void*)
    bint is_tuple "PyTuple_CheckExact"(PyObject*)

cdef enum:
    AHEAD = 16


cdef inline object untracked(row):
    """Hides a new tuple of plain values from the cyclic collector, which would rescan millions."""
    PyObject_GC_UnTrack(<void*>row)
    return row


cdef inline object named_tuple(kind, Py_ssize_t n_fields):
    """An untracked instance of a named tuple class. Every field must then be set."""
    row = allocate(<PyTypeObject*>kind, n_fields)
    reset_hash(row)
    return untracked(row)


cdef inline int set_field(row, Py_ssize_t field, value) noexcept:
    Py_INCREF(value)
    PyTuple_SET_ITEM(row, field, value)
    return 0


cdef inline void prefetch_object(PyObject* address) noexcept:
    prefetch(address)
    prefetch(<char*>address + 40)


cdef inline void prefetch_row(list rows, Py_ssize_t t, Py_ssize_t n_fields) noexcept:
    """Tuples lie scattered over the heap: prefetches one far past t, and a nearer one's fields."""
    cdef PyObject* row
    cdef Py_ssize_t field
    if t + 2 * AHEAD < len(rows):
        prefetch_object(PyList_GET_ITEM(rows, t + 2 * AHEAD))
    if n_fields and t + AHEAD < len(rows):
        row = PyList_GET_ITEM(rows, t + AHEAD)
        if is_tuple(row) and PyTuple_GET_SIZE(<object>row) >= n_fields:
            for field in range(n_fields):
                prefetch_object(PyTuple_GET_ITEM(<object>row, field))
