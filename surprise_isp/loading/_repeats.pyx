"""Finds the ratings that a later one of the same pair replaces."""

from libc.float cimport DBL_MAX
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..runtime._portable cimport allow_interrupt, prefetch

import numpy as np

cdef enum:
    AHEAD = 16


cdef inline double age_rank(double seconds) noexcept nogil:
    return -DBL_MAX if isnan(seconds) else seconds


def superseded(
    const int64_t[::1] order,
    const int64_t[::1] indptr,
    const int32_t[::1] items,
    Py_ssize_t n_items,
    const double[::1] times,
):
    """Flags all but the latest row of each pair. `order` and `indptr` group the rows by user.

    A rating without a time is older than any with one, and ties go to the later row.
    """
    flags = np.zeros(items.shape[0], np.uint8)
    cdef uint8_t[::1] dropped = flags
    cdef int64_t[::1] latest_at = np.full(n_items, -1, np.int64)
    cdef Py_ssize_t user, t, row, rival, item
    cdef bint timed = times is not None
    with nogil:
        for user in range(indptr.shape[0] - 1):
            for t in range(indptr[user], indptr[user + 1]):
                allow_interrupt(t)
                if t + AHEAD < order.shape[0]:
                    prefetch(&items[order[t + AHEAD]])
                row = order[t]
                item = items[row]
                if latest_at[item] >= indptr[user]:
                    rival = order[latest_at[item]]
                    if timed and age_rank(times[row]) < age_rank(times[rival]):
                        dropped[row] = True
                        continue
                    dropped[rival] = True
                latest_at[item] = t
    return flags.view(np.bool_)
