"""All the sums of a pair in one integer, for ratings on steps such as whole or half stars.

Their terms are small multiples of a power of two, so doubles and integers both add them exactly,
and give the same bits. A co-rating then costs one addition, in a quarter of the memory.
"""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ...data._csr cimport CSR
from ...runtime._portable cimport only_doubles, wide
from ._traversal cimport Entries
from ._lookahead cimport STEP, Lookahead, advance, look_ahead
from ._terms cimport COUNT, DIFFERENCES, MOMENTS, PRODUCTS, write_terms

import numpy as np

ctypedef fused word:
    uint32_t
    uint64_t

cdef enum:
    FINEST_UNIT = 8  # As a power of 1/2.
    # A narrow word is worth having if it holds the sums of nearly every query.
    NARROW_COUNT_BITS = 11
    LEAST_COUNT_BITS = 6


def tally_of(CSR y_ratings not None, int n_sums):
    """None where the ratings are not on steps, or their sums do not fit into a word."""
    cdef Tally tally = Tally()
    tally.y_ratings, tally.n_sums, tally.n_levels = y_ratings, n_sums, n_sums == COUNT
    return tally if (n_sums == COUNT or find_levels(tally)) and lay_out(tally) else None


cdef bint find_levels(Tally tally) except -1:
    cdef const double[::1] ratings = tally.y_ratings.data
    if tally.y_ratings.n_columns > 1 << (32 - LEVEL_BITS):
        return False
    cdef uint32_t[::1] entries = np.empty(ratings.shape[0], np.uint32)
    cdef Py_ssize_t t, code
    with nogil:
        for t in range(ratings.shape[0]):
            code = tally.code_of(ratings[t])
            if code < 0:
                if tally.n_levels == MOST_LEVELS:
                    return False
                code = tally.n_levels
                tally.levels[code] = ratings[t]
                tally.n_levels += 1
            entries[t] = <uint32_t>tally.y_ratings.indices[t] << LEVEL_BITS | <uint32_t>code
    tally.entries = entries
    return True


cdef bint lay_out(Tally tally) except -1:
    """Gives each sum its unit and its bits."""
    cdef Py_ssize_t a, b, part, n = tally.n_levels
    cdef double[:, :, ::1] cells = np.zeros((n, n, tally.n_sums))
    terms = np.moveaxis(cells.base, -1, 0)
    for a in range(n):
        for b in range(n):
            write_terms(tally.n_sums, tally.levels[a], tally.levels[b], &cells[a, b, 0])
    if not 0 <= terms.min() <= terms.max() < 2**20:
        return False
    for part in range(tally.n_sums):
        exact = [power for power in range(FINEST_UNIT + 1) if is_whole(terms[part] * 2.0**power)]
        if not exact:
            return False
        terms[part] *= 2.0**exact[0]
        tally.units[part] = 0.5**exact[0]

    term_bits = [max(0, int(each.max()) - 1).bit_length() for each in terms]
    tally.is_narrow = (32 - sum(term_bits)) // tally.n_sums >= NARROW_COUNT_BITS
    count_bits = ((32 if tally.is_narrow else 64) - sum(term_bits)) // tally.n_sums
    # Each sum is unpacked through a signed 32-bit integer.
    count_bits = min(count_bits, 31 - max(term_bits))
    if count_bits < LEAST_COUNT_BITS:
        return False
    tally.most_ratings = (1 << count_bits) - 1
    for part, bits in enumerate(term_bits):
        tally.shifts[part + 1] = tally.shifts[part] + count_bits + bits
        for a in range(n):
            for b in range(n):
                tally.increments[a][b] += <uint64_t>cells[a, b, part] << tally.shifts[part]
    return True


cdef bint is_whole(values) except -1:
    return (values == np.floor(values)).all()


@cython.final
cdef class Tally:
    """Words start as 0, one for each target."""

    cdef Py_ssize_t code_of(self, double rating) noexcept nogil:
        """The rating's level, or -1."""
        cdef Py_ssize_t level, code = 0
        for level in range(self.n_levels):
            code += (level + 1) * (self.levels[level] == rating)
        return code - 1

    cdef bint takes(self, Entries query) noexcept nogil:
        """A history may have ratings between the steps."""
        cdef Py_ssize_t t
        for t in range(query.n if self.n_sums > COUNT else 0):
            if self.code_of(query.values[t]) < 0:
                return False
        return query.n <= self.most_ratings

    cdef void add(self, Entries query, void* words) noexcept nogil:
        cdef const uint32_t* entries = (
            <const uint32_t*>&self.y_ratings.indices[0] if self.n_sums == COUNT
            else &self.entries[0]
        )
        cdef const uint32_t* listed
        cdef const uint64_t* increments
        cdef Py_ssize_t t, y, n
        cdef Lookahead ahead = look_ahead(
            query.ids, query.n, self.y_ratings, <const int32_t*>entries, NULL
        )
        for t in range(query.n):
            y = query.ids[t]
            listed, n = entries + self.y_ratings.indptr[y], self.y_ratings.size(y)
            if self.n_sums == COUNT:
                scatter(listed, n, NULL, <uint32_t*>words, &ahead)
                continue
            increments = self.increments[self.code_of(query.values[t])]
            if self.is_narrow:
                scatter(listed, n, increments, <uint32_t*>words, &ahead)
            else:
                scatter(listed, n, increments, <uint64_t*>words, &ahead)

    cdef void unpack(
        self, void* words, Py_ssize_t start, Py_ssize_t n, double* sums
    ) noexcept nogil:
        """Writes the sums of n targets, and zeroes their words."""
        if self.is_narrow:
            unpack_any(<uint32_t*>words + start, n, self.n_sums, self.shifts, self.units, sums)
        else:
            unpack_any(<uint64_t*>words + start, n, self.n_sums, self.shifts, self.units, sums)


cdef inline void add_entry(uint32_t entry, const uint64_t* increments, word* words) noexcept nogil:
    if increments == NULL:
        words[entry] += 1
    else:
        words[entry >> LEVEL_BITS] += <word>increments[entry & (MOST_LEVELS - 1)]


cdef inline void scatter(
    const uint32_t* entries, Py_ssize_t n, const uint64_t* increments, word* words,
    Lookahead* ahead,
) noexcept nogil:
    """Without `increments`, the entries are plain ids, and are counted."""
    cdef Py_ssize_t t = 0, step
    while t + STEP < n:
        advance(ahead)
        for step in range(STEP):
            add_entry(entries[t + step], increments, words)
        t += STEP
    advance(ahead)
    for step in range(t, n):
        add_entry(entries[step], increments, words)


cdef wide unpack_any(
    word* words, Py_ssize_t n, int n_sums, const int* shifts, const double* units,
    only_doubles sums,
) noexcept nogil:
    if n_sums == COUNT:
        unpack_words(words, n, COUNT, shifts, units, sums)
    elif n_sums == DIFFERENCES:
        unpack_words(words, n, DIFFERENCES, shifts, units, sums)
    elif n_sums == PRODUCTS:
        unpack_words(words, n, PRODUCTS, shifts, units, sums)
    else:
        unpack_words(words, n, MOMENTS, shifts, units, sums)


cdef inline void unpack_words(
    word* words, Py_ssize_t n, int n_sums, const int* shifts, const double* units, double* sums
) noexcept nogil:
    cdef Py_ssize_t t, part
    cdef int own_shifts[MOMENTS]
    cdef word masks[MOMENTS]
    for part in range(n_sums):
        own_shifts[part] = shifts[part]
        masks[part] = (<word>1 << (shifts[part + 1] - shifts[part])) - 1
    for t in range(n):
        for part in range(n_sums):
            sums[t * n_sums + part] = (
                <int32_t>(words[t] >> own_shifts[part] & masks[part]) * units[part]
            )
        words[t] = 0
