"""One list of (column, value) entries per row, in three arrays.

Unlike a sparse matrix it keeps zeros, and the order of each list, which decides Surprise's ties.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from ..runtime._portable cimport allow_interrupt, prefetch

import numpy as np


cdef class Lists:
    """Row r holds the entries offsets[r] to offsets[r + 1] of `index` and `value`."""

    def __init__(self, offsets, index, value, Py_ssize_t n_columns):
        self.starts = self.offsets = offsets
        self.columns = self.index = index
        self.values = self.value = value
        self.n_rows = self.starts.shape[0] - 1
        self.n_columns = n_columns
        self.n_entries = self.columns.shape[0]

    def __reduce__(self):
        return Lists, (self.offsets, self.index, self.value, self.n_columns)

    def with_values(self, value):
        return Lists(self.offsets, self.index, value, self.n_columns)

    def per_entry(self, of_row):
        """Each row's element of `of_row`, repeated for its entries."""
        return np.repeat(of_row, self.sizes)

    def take(self, rows):
        """The lists of those rows."""
        sizes = self.sizes[rows]
        offsets = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        entries = np.repeat(self.offsets[rows] - offsets[:len(sizes)], sizes)
        entries += np.arange(len(entries))
        return Lists(offsets, self.index[entries], self.value[entries], self.n_columns)

    def row(self, Py_ssize_t row):
        entries = slice(self.starts[row], self.starts[row + 1])
        return self.index[entries], self.value[entries]

    @property
    def sizes(self):
        if self._sizes is None:
            self._sizes = self.offsets[1:] - self.offsets[:self.n_rows]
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
                    for t in range(self.starts[row], self.starts[row + 1]):
                        total += self.values[t]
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
                    for t in range(self.starts[row], self.starts[row + 1]):
                        deviation = self.values[t] - means[row]
                        total += deviation * deviation
                    stds[row] = sqrt(total / max(1, self.size(row)))
            self._stds = result
        return self._stds

    def transposed(self, const int32_t[::1] row_order=None):
        """One list per column, its rows ascending or in the given order."""
        offsets = offsets_of(self.index, self.n_columns)
        index, value = np.empty(self.n_entries, np.int32), np.empty(self.n_entries)
        cdef int64_t[::1] free = offsets.copy()
        cdef int32_t[::1] rows = index
        cdef double[::1] values = value
        cdef Py_ssize_t step, row, t, place
        with nogil:
            for step in range(self.n_rows):
                row = step if row_order is None else row_order[step]
                for t in range(self.starts[row], self.starts[row + 1]):
                    allow_interrupt(t)
                    place = claim(free, self.columns[t], rows, values)
                    rows[place] = <int32_t>row
                    values[place] = self.values[t]
        return Lists(offsets, index, value, self.n_rows)


cdef inline Py_ssize_t claim(
    int64_t[::1] free, Py_ssize_t row, int32_t[::1] index, double[::1] value
) noexcept nogil:
    """The next free place of a row. Rows are filled in turns, too many for the CPU to foresee."""
    cdef Py_ssize_t place = free[row]
    free[row] = place + 1
    prefetch(&index[place] + 8)
    prefetch(&value[place] + 8)
    return place


def offsets_of(const int32_t[::1] rows, Py_ssize_t n_rows):
    """Where each row's list would start, given the row of every entry."""
    offsets = np.zeros(n_rows + 1, np.int64)
    cdef int64_t[::1] counts = offsets
    cdef Py_ssize_t t
    with nogil:
        for t in range(rows.shape[0]):
            counts[rows[t] + 1] += 1
        for t in range(n_rows):
            counts[t + 1] += counts[t]
    return offsets


def order_by(const int32_t[::1] keys, Py_ssize_t n_keys):
    """The stable order of the keys, and where each key's run starts in it."""
    offsets = offsets_of(keys, n_keys)
    order = np.empty(keys.shape[0], np.int64)
    cdef int64_t[::1] free = offsets.copy()
    cdef int64_t[::1] positions = order
    cdef Py_ssize_t t
    with nogil:
        for t in range(keys.shape[0]):
            allow_interrupt(t)
            positions[free[keys[t]]] = t
            free[keys[t]] += 1
    return order, offsets


def group(
    const int32_t[::1] rows,
    const int32_t[::1] columns,
    const double[::1] values,
    Py_ssize_t n_rows,
    Py_ssize_t n_columns,
):
    """Lists from parallel arrays of entries, each list in the order given."""
    offsets = offsets_of(rows, n_rows)
    index, value = np.empty(rows.shape[0], np.int32), np.empty(rows.shape[0])
    cdef int64_t[::1] free = offsets.copy()
    cdef int32_t[::1] grouped_columns = index
    cdef double[::1] grouped_values = value
    cdef Py_ssize_t t, place
    with nogil:
        for t in range(rows.shape[0]):
            allow_interrupt(t)
            place = claim(free, rows[t], grouped_columns, grouped_values)
            grouped_columns[place] = columns[t]
            grouped_values[place] = values[t]
    return Lists(offsets, index, value, n_columns)


def merge_repeats(Lists lists):
    """Averages a column's entries within each row into one, at the first one's position.

    Returns the lists themselves where nothing repeats.
    """
    cdef int64_t[::1] seen_at = np.full(lists.n_columns, -1, np.int64)
    cdef Py_ssize_t row, t, place, kept = 0, n_repeats = 0
    with nogil:
        for row in range(lists.n_rows):
            for t in range(lists.starts[row], lists.starts[row + 1]):
                n_repeats += seen_at[lists.columns[t]] >= lists.starts[row]
                seen_at[lists.columns[t]] = t
    if n_repeats == 0:
        return lists

    offsets = np.zeros(lists.n_rows + 1, np.int64)
    index = np.empty(lists.n_entries - n_repeats, np.int32)
    value, count = np.zeros(len(index)), np.zeros(len(index), np.int32)
    cdef int64_t[::1] starts = offsets
    cdef int32_t[::1] columns = index, counts = count
    cdef double[::1] totals = value
    seen_at[:] = -1
    with nogil:
        for row in range(lists.n_rows):
            for t in range(lists.starts[row], lists.starts[row + 1]):
                place = seen_at[lists.columns[t]]
                if place < starts[row]:
                    place = seen_at[lists.columns[t]] = kept
                    columns[place] = lists.columns[t]
                    kept += 1
                totals[place] += lists.values[t]
                counts[place] += 1
            starts[row + 1] = kept
    value /= count
    return Lists(offsets, index, value, lists.n_columns)


def transposed_in_order(Lists lists, const int64_t[::1] offsets, const int32_t[::1] order):
    """The transpose of lists without repeats, each of its rows arranged as `order` has it.

    `order` may repeat an entry, and the first place counts. Returns None if it does not hold
    the same entries as the lists. Its ids must be in range.
    """
    cdef Lists result = lists.transposed()
    cdef int32_t[::1] columns = result.index
    cdef double[::1] values = result.value
    cdef double[::1] value_of = np.empty(lists.n_rows)
    cdef int32_t[::1] waiting_in = np.full(lists.n_rows, -1, np.int32)
    cdef Py_ssize_t row, t, place
    cdef bint same = True
    with nogil:
        for row in range(result.n_rows):
            place = result.starts[row]
            for t in range(place, result.starts[row + 1]):
                value_of[columns[t]] = values[t]
                waiting_in[columns[t]] = <int32_t>row
            for t in range(offsets[row], offsets[row + 1]):
                if waiting_in[order[t]] == row:
                    waiting_in[order[t]] = <int32_t>(-2 - row)
                    columns[place] = order[t]
                    values[place] = value_of[order[t]]
                    place += 1
                else:
                    same &= waiting_in[order[t]] == -2 - row
            same &= place == result.starts[row + 1]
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
