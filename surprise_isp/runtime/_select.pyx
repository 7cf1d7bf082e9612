"""The k largest of n keys, in order, with ties going to the lower id.

A heap spends its time on mispredicted branches. Here a threshold is found by counting, and the few
survivors are ranked by counting too; both loops vectorise.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memset

from ._portable cimport wide

cdef enum:
    SLACK = 12  # Ranking this many extra keys costs less than one more count.
    MOST_RANKED = 512  # Above this, comparing all pairs loses to a sort.


cdef wide count_around(
    const double* keys, Py_ssize_t n, double pivot, int64_t* above, int64_t* at_least
) noexcept nogil:
    cdef int64_t greater = 0, not_less = 0
    cdef Py_ssize_t t
    for t in range(n):
        greater += keys[t] > pivot
        not_less += keys[t] >= pivot
    above[0] = greater
    at_least[0] = not_less


cdef wide count_greater(const double* keys, Py_ssize_t n, int64_t* ranks) noexcept nogil:
    """Reads and writes whole runs of 16, so both arrays need that much room to spare."""
    cdef int64_t greater[16]
    cdef Py_ssize_t start = 0, lane, t
    while start < n:
        for lane in range(16):
            greater[lane] = 0
        for t in range(n):
            for lane in range(16):
                greater[lane] += keys[t] > keys[start + lane]
        for lane in range(16):
            ranks[start + lane] = greater[lane]
        start += 16


cdef inline Py_ssize_t keep_above(
    double* keys, int32_t* ids, Py_ssize_t n, double bound, bint inclusive
) noexcept nogil:
    cdef Py_ssize_t t, kept = 0
    cdef double key
    for t in range(n):
        key = keys[t]
        keys[kept] = key
        ids[kept] = ids[t]
        kept += key >= bound if inclusive else key > bound
    return kept


cdef wide keep_few_above(
    double* keys, int32_t* ids, Py_ssize_t* n, double bound
) noexcept nogil:
    """Skips the runs of 16 without a key above the bound, which is nearly all of them."""
    cdef Py_ssize_t run, t, kept = 0
    cdef int64_t found
    cdef double key
    for t in range(16):
        keys[n[0] + t] = bound
    for run in range((n[0] + 15) // 16):
        found = 0
        for t in range(16 * run, 16 * run + 16):
            found += keys[t] > bound
        for t in range(16 * run, 16 * run + (16 if found else 0)):
            key = keys[t]
            keys[kept], ids[kept] = key, ids[t]
            kept += key > bound
    n[0] = kept


cdef inline double key_between(
    const double* keys, Py_ssize_t n, double lower, double upper, uint64_t* random
) noexcept nogil:
    """The search starts at a random place, or sorted keys would take quadratic time."""
    random[0] = random[0] * 6364136223846793005ULL + 1442695040888963407ULL
    cdef Py_ssize_t t = <Py_ssize_t>(((random[0] >> 32) * <uint64_t>n) >> 32)
    while not ((keys[t] > lower) & (keys[t] < upper)):
        t = t + 1 if t + 1 < n else 0
    return keys[t]


cdef Py_ssize_t narrow(
    double* keys, int32_t* ids, Py_ssize_t n, Py_ssize_t k, double lower, uint64_t* random
) noexcept nogil:
    """Moves at most k + SLACK keys above `lower` to the front, the k best among them."""
    cdef int64_t kept, above, at_least
    cdef double upper = INFINITY, pivot = lower
    cdef Py_ssize_t t
    count_around(keys, n, lower, &kept, &at_least)
    # The largest of a sample of this size has about 2k keys above it: a good first pivot.
    for t in range(n // (2 * k) if kept > k + SLACK else 0):
        pivot = max(pivot, keys[t * 2 * k])
    while kept > k + SLACK:
        if pivot <= lower or pivot >= upper:
            pivot = key_between(keys, n, lower, upper, random)
        count_around(keys, n, pivot, &above, &at_least)
        if at_least < k:
            upper = pivot
        elif above >= k:
            lower, kept = pivot, above
            if 40 * kept < n:
                keep_few_above(keys, ids, &n, lower)
            elif 4 * kept < n:
                n = keep_above(keys, ids, n, lower, False)
        else:
            n = keep_above(keys, ids, n, pivot, True)
            return n if n <= k + SLACK else drop_late_ties(keys, ids, n, k, pivot, random)
    return n if kept == n else keep_above(keys, ids, n, lower, False)


cdef Py_ssize_t drop_late_ties(
    double* keys, int32_t* ids, Py_ssize_t n, Py_ssize_t k, double tied, uint64_t* random
) noexcept nogil:
    """The k-th key is one of many equal to `tied`: keeps those with the lowest ids."""
    cdef Py_ssize_t t, above = 0
    for t in range(n):
        if keys[t] > tied:
            keys[t], keys[above] = keys[above], keys[t]
            ids[t], ids[above] = ids[above], ids[t]
            above += 1
    for t in range(above, n):
        keys[t] = -<double>ids[t]
    n = above + narrow(keys + above, ids + above, n - above, k - above, -INFINITY, random)
    for t in range(above, n):
        keys[t] = tied
    return n


cdef int compare_entries(const void* left, const void* right) noexcept nogil:
    cdef const Entry* a = <const Entry*>left
    cdef const Entry* b = <const Entry*>right
    if a.key != b.key:
        return -1 if a.key > b.key else 1
    return (a.id > b.id) - (a.id < b.id)


cdef void rank_into(
    const double* keys, const int32_t* ids, Py_ssize_t n, Entry* ranked
) noexcept nogil:
    cdef int64_t ranks[MOST_RANKED]
    cdef int32_t tied[MOST_RANKED]
    cdef Py_ssize_t t, first, place
    count_greater(keys, n, ranks)
    memset(tied, 0, n * sizeof(int32_t))
    for t in range(n):
        first = ranks[t]
        place = first + tied[first]
        tied[first] += 1
        ranked[place].key = keys[t]
        while place > first and ranked[place - 1].id > ids[t]:
            ranked[place].id = ranked[place - 1].id
            place -= 1
        ranked[place].id = ids[t]


@cython.final
cdef class Selector:
    """One thread's room for up to `capacity` candidates: finite keys with distinct ids."""

    def __cinit__(self, Py_ssize_t capacity):
        self.keys = <double*>malloc((capacity + 16) * sizeof(double))
        self.ids = <int32_t*>malloc((capacity + 16) * sizeof(int32_t))
        self.spare = <Entry*>malloc((capacity + 16) * sizeof(Entry))
        if self.keys == NULL or self.ids == NULL or self.spare == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.keys)
        free(self.ids)
        free(self.spare)

    cdef Py_ssize_t best(self, Py_ssize_t n, Py_ssize_t k, double floor) noexcept nogil:
        """Sorts the best k of the keys above `floor` to the front, and returns how many."""
        cdef Py_ssize_t t
        if k <= 0:
            return 0
        n = narrow(self.keys, self.ids, n, k, floor, &self.random)
        if n <= MOST_RANKED:
            memset(self.keys + n, 0, 16 * sizeof(double))
            rank_into(self.keys, self.ids, n, self.spare)
        else:
            for t in range(n):
                self.spare[t] = Entry(self.keys[t], self.ids[t])
            qsort(self.spare, n, sizeof(Entry), compare_entries)
        n = min(n, k)
        for t in range(n):
            self.keys[t] = self.spare[t].key
            self.ids[t] = self.spare[t].id
        return n


def top_ids(const double[::1] keys, Py_ssize_t k, bint rounded=False):
    """The positions of the k largest keys, best first. Keys of -inf are left out."""
    cdef Py_ssize_t t, n = keys.shape[0]
    cdef Selector selector = Selector(n)
    with nogil:
        for t in range(n):
            selector.keys[t] = rounded_key(keys[t]) if rounded else keys[t]
            selector.ids[t] = <int32_t>t
        n = selector.best(n, min(k, n), -INFINITY)
    return [selector.ids[t] for t in range(n)]
