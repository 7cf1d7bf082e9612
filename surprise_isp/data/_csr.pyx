"""Compressed sparse rows (CSR), and the sorting and merging of their entries.

Unlike SciPy's, these rows keep zeros and the order within each row, which decides Surprise's ties.
"""

from libc.float cimport DBL_MAX
from libc.math cimport isnan, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..runtime._portable cimport allow_interrupt, prefetch

import numpy as np

cdef enum:
    AHEAD = 16  # A prefetch distance, in entries.


cdef class CSR:
    """Row r holds the entries indptr[r] to indptr[r + 1] of `indices` and `data`."""

    def __init__(self, indptr, indices, data, Py_ssize_t n_columns):
        self.indptr, self.indices, self.data = indptr, indices, data
        self.arrays = indptr, indices, data
        self.n_rows = self.indptr.shape[0] - 1
        self.n_columns = n_columns
        self.n_entries = self.indices.shape[0]
        if self.n_entries == 0:
            # Kernels take the address of entry 0, which a build with bounds checks would refuse.
            self.indices, self.data = np.zeros(1, np.int32), np.zeros(1)

    def __reduce__(self):
        return CSR, (*self.arrays, self.n_columns)

    @property
    def indptr(self):
        return self.arrays[0]

    @property
    def indices(self):
        return self.arrays[1]

    @property
    def data(self):
        return self.arrays[2]

    def with_data(self, data):
        return CSR(self.arrays[0], self.arrays[1], data, self.n_columns)

    def per_entry(self, of_row):
        """Each row's element of `of_row`, repeated for its entries."""
        return np.repeat(of_row, self.sizes)

    def take(self, rows):
        """Those rows."""
        old_indptr, indices, data = self.arrays
        sizes = self.sizes[rows]
        indptr = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=indptr[1:])
        entries = np.repeat(old_indptr[rows] - indptr[:len(sizes)], sizes)
        entries += np.arange(len(entries))
        return CSR(indptr, indices[entries], data[entries], self.n_columns)

    def only(self, kept):
        """The same rows, with the flagged entries alone."""
        indptr, indices, data = self.arrays
        dropped_before = np.flatnonzero(~kept).searchsorted(indptr)
        return CSR(indptr - dropped_before, indices[kept], data[kept], self.n_columns)

    def only_columns(self, const uint8_t[::1] kept):
        """The same rows, with the entries of the flagged columns alone."""
        cdef Py_ssize_t row, t, n = 0
        with nogil:
            for t in range(self.n_entries):
                n += kept[self.indices[t]]
        arrays = np.zeros(self.n_rows + 1, np.int64), np.empty(n + 1, np.int32), np.empty(n + 1)
        cdef int64_t[::1] indptr = arrays[0]
        cdef int32_t[::1] indices = arrays[1]
        cdef double[::1] data = arrays[2]
        n = 0
        with nogil:
            for row in range(self.n_rows):
                for t in range(self.indptr[row], self.indptr[row + 1]):
                    indices[n], data[n] = self.indices[t], self.data[t]
                    n += kept[self.indices[t]]
                indptr[row + 1] = n
        return CSR(arrays[0], arrays[1][:n], arrays[2][:n], self.n_columns)

    def row(self, Py_ssize_t row):
        entries = slice(self.indptr[row], self.indptr[row + 1])
        return self.arrays[1][entries], self.arrays[2][entries]

    @property
    def sizes(self):
        if self._sizes is None:
            self._sizes = np.diff(self.arrays[0])
        return self._sizes

    @property
    def means(self):
        """0 for an empty row."""
        cdef double[::1] means
        cdef Py_ssize_t row, t
        cdef double total
        if self._means is None:
            means = result = np.empty(self.n_rows)
            with nogil:
                for row in range(self.n_rows):
                    total = 0
                    for t in range(self.indptr[row], self.indptr[row + 1]):
                        total += self.data[t]
                    means[row] = total / max(1, self.size(row))
            self._means = result
        return self._means

    @property
    def stds(self):
        """Population standard deviations."""
        cdef const double[::1] means
        cdef double[::1] stds
        cdef Py_ssize_t row, t
        cdef double total, deviation
        if self._stds is None:
            means = self.means
            stds = result = np.empty(self.n_rows)
            with nogil:
                for row in range(self.n_rows):
                    total = 0
                    for t in range(self.indptr[row], self.indptr[row + 1]):
                        deviation = self.data[t] - means[row]
                        total += deviation * deviation
                    stds[row] = sqrt(total / max(1, self.size(row)))
            self._stds = result
        return self._stds

    def transposed(self, const int32_t[::1] row_order=None):
        """One row per column, its entries ascending or in the given order of the rows."""
        indptr = indptr_of(self.arrays[1], self.n_columns)
        indices, data = np.empty(self.n_entries, np.int32), np.empty(self.n_entries)
        cdef int64_t[::1] free = indptr.copy()
        cdef int32_t[::1] rows = indices
        cdef double[::1] values = data
        cdef Py_ssize_t step, row, t, place
        with nogil:
            for step in range(self.n_rows):
                row = step if row_order is None else row_order[step]
                for t in range(self.indptr[row], self.indptr[row + 1]):
                    allow_interrupt(t)
                    place = claim(free, self.indices[t], rows, values)
                    rows[place] = <int32_t>row
                    values[place] = self.data[t]
        return CSR(indptr, indices, data, self.n_rows)


cdef inline Py_ssize_t claim(
    int64_t[::1] free, Py_ssize_t row, int32_t[::1] indices, double[::1] data
) noexcept nogil:
    """The next free place of a row. Too many rows grow at once for the hardware prefetcher."""
    cdef Py_ssize_t place = free[row]
    free[row] = place + 1
    prefetch(&indices[place] + 8)
    prefetch(&data[place] + 8)
    return place


def indptr_of(const int32_t[::1] rows, Py_ssize_t n_rows):
    """Where each row would start, given the row of every entry."""
    indptr = np.zeros(n_rows + 1, np.int64)
    cdef int64_t[::1] counts = indptr
    cdef Py_ssize_t t
    with nogil:
        for t in range(rows.shape[0]):
            counts[rows[t] + 1] += 1
        for t in range(n_rows):
            counts[t + 1] += counts[t]
    return indptr


def order_by(const int32_t[::1] keys, Py_ssize_t n_keys):
    """Counting sort: the stable order of the keys, and where each key's run starts in it."""
    indptr = indptr_of(keys, n_keys)
    order = np.empty(keys.shape[0], np.int64)
    cdef int64_t[::1] free = indptr.copy()
    cdef int64_t[::1] positions = order
    cdef Py_ssize_t t
    with nogil:
        for t in range(keys.shape[0]):
            allow_interrupt(t)
            positions[free[keys[t]]] = t
            free[keys[t]] += 1
    return order, indptr


cdef class Grouper:
    """Builds `csr` from entries that come in parts, given the row of every one beforehand."""

    cdef readonly CSR csr
    cdef int64_t[::1] free

    def __init__(self, const int32_t[::1] rows, Py_ssize_t n_rows, Py_ssize_t n_columns):
        indptr = indptr_of(rows, n_rows)
        self.free = indptr.copy()
        self.csr = CSR(indptr, np.empty(len(rows), np.int32), np.empty(len(rows)), n_columns)

    def add(self, const int32_t[::1] rows, const int32_t[::1] columns, const double[::1] values):
        cdef int32_t[::1] indices = self.csr.arrays[1]
        cdef double[::1] data = self.csr.arrays[2]
        cdef int64_t[::1] free = self.free
        cdef Py_ssize_t t, place, n = rows.shape[0]
        with nogil:
            for t in range(n):
                allow_interrupt(t)
                # With many rows, both `free` and the places that it points to miss the cache.
                if t + 2 * AHEAD < n:
                    prefetch(&free[rows[t + 2 * AHEAD]])
                    prefetch(&indices[free[rows[t + AHEAD]]])
                    prefetch(&data[free[rows[t + AHEAD]]])
                place = free[rows[t]]
                free[rows[t]] = place + 1
                indices[place], data[place] = columns[t], values[t]


def group(rows, columns, values, Py_ssize_t n_rows, Py_ssize_t n_columns):
    """Rows from parallel arrays of entries, each row in the order given."""
    grouper = Grouper(rows, n_rows, n_columns)
    grouper.add(rows, columns, values)
    return grouper.csr


def merge_repeats(CSR csr):
    """Averages a column's entries within each row into one, at the first one's position.

    Returns its argument where nothing repeats.
    """
    cdef int64_t[::1] seen_at = np.full(csr.n_columns, -1, np.int64)
    cdef Py_ssize_t row, t, place, kept = 0, n_repeats = 0
    with nogil:
        for row in range(csr.n_rows):
            for t in range(csr.indptr[row], csr.indptr[row + 1]):
                n_repeats += seen_at[csr.indices[t]] >= csr.indptr[row]
                seen_at[csr.indices[t]] = t
    if n_repeats == 0:
        return csr

    indptr = np.zeros(csr.n_rows + 1, np.int64)
    indices = np.empty(csr.n_entries - n_repeats, np.int32)
    data, count = np.zeros(len(indices)), np.zeros(len(indices), np.int32)
    cdef int64_t[::1] starts = indptr
    cdef int32_t[::1] columns = indices, counts = count
    cdef double[::1] totals = data
    seen_at[:] = -1
    with nogil:
        for row in range(csr.n_rows):
            for t in range(csr.indptr[row], csr.indptr[row + 1]):
                place = seen_at[csr.indices[t]]
                if place < starts[row]:
                    place = seen_at[csr.indices[t]] = kept
                    columns[place] = csr.indices[t]
                    kept += 1
                totals[place] += csr.data[t]
                counts[place] += 1
            starts[row + 1] = kept
    data /= count
    return CSR(indptr, indices, data, csr.n_columns)


def transposed_in_order(CSR csr, const int64_t[::1] indptr, const int32_t[::1] order):
    """The transpose of rows without repeats, each of its rows arranged as `order` has it.

    `order` may repeat an entry, and the first place counts. Returns None if it does not hold
    the same entries. Its ids must be in range.
    """
    cdef CSR result = csr.transposed()
    cdef int32_t[::1] columns = result.arrays[1]
    cdef double[::1] values = result.arrays[2]
    cdef double[::1] value_of = np.empty(csr.n_rows)
    cdef int32_t[::1] waiting_in = np.full(csr.n_rows, -1, np.int32)
    cdef Py_ssize_t row, t, place
    cdef bint same = True
    with nogil:
        for row in range(result.n_rows):
            place = result.indptr[row]
            for t in range(place, result.indptr[row + 1]):
                value_of[columns[t]] = values[t]
                waiting_in[columns[t]] = <int32_t>row
            for t in range(indptr[row], indptr[row + 1]):
                if waiting_in[order[t]] == row:
                    waiting_in[order[t]] = <int32_t>(-2 - row)
                    columns[place] = order[t]
                    values[place] = value_of[order[t]]
                    place += 1
                else:
                    same &= waiting_in[order[t]] == -2 - row
            same &= place == result.indptr[row + 1]
    return result if same else None


def number_by_appearance(int32_t[::1] codes, Py_ssize_t n_codes):
    """Renumbers the codes in place by first appearance; returns the old code of each new one."""
    old = np.empty(n_codes, np.int32)
    cdef int32_t[::1] old_code = old
    cdef int32_t[::1] new_code = np.full(n_codes, -1, np.int32)
    cdef int32_t n_seen = 0
    cdef Py_ssize_t t
    with nogil:
        for t in range(codes.shape[0]):
            if new_code[codes[t]] < 0:
                new_code[codes[t]] = n_seen
                old_code[n_seen] = codes[t]
                n_seen += 1
            codes[t] = new_code[codes[t]]
    return old[:n_seen]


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
