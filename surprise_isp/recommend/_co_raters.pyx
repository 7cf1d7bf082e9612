"""What items' shared raters say: sparse links for lists, and which items are alike.

With c shared raters, their weight counts (c - 1) / c, since one shared rater is no evidence.
"""

cimport cython
from libc.math cimport exp, pow, sqrt
from libc.stdint cimport int32_t, uint8_t

from ..data._csr cimport CSR
from ..runtime._cache cimport CacheBudget, Memo
from ..runtime._portable cimport prefetch
from ..runtime._select cimport Selector

import numpy as np

# The ratings that one walk may read, in all and of one user. Past these it takes a sample.
cdef Budget FOR_LINKS = Budget(40_000, 400), FOR_SIMILAR = Budget(4_000_000, 5000)
# A link is P(rated the other | rated the item), shrunk by this many more raters who did not.
cdef double DOUBT = 20
# A power of the ratio of masses, which keeps blockbusters from being like everything.
cdef double FAME_DISCOUNT = 0.15


@cython.final
cdef class WalkScratch:
    def __init__(self, Py_ssize_t n_items):
        self.shared = np.zeros(n_items, [("count", "f4"), ("weight", "f4"), ("agreement", "f4")])
        self.touched = np.empty(n_items + 1, np.int32)
        self.links = np.empty(N_LINKS + 1, [("rank", "i4"), ("weight", "f4")])
        self.selector = Selector(n_items)


@cython.final
cdef class CoRaters:
    """An item's mass is its raters' total weight, and its energy their weighted squared residuals.
    """

    def __init__(self, data):
        cdef Py_ssize_t item, t, user
        cdef double residual
        self.by_user, self.by_item, self.unit = data.by_user, data.by_item, data.unit
        self.user_weights = data.user_weights
        self.user_offsets, self.item_biases = data.mean + data.biases[0], data.biases[1]
        self.masses, self.energies = np.zeros((2, self.by_item.n_rows))
        with nogil:
            for item in range(self.by_item.n_rows):
                for t in range(self.by_item.indptr[item], self.by_item.indptr[item + 1]):
                    user = self.by_item.indices[t]
                    residual = residual_of(self, user, item, self.by_item.data[t])
                    self.masses[item] += self.user_weights[user]
                    self.energies[item] += self.user_weights[user] * residual * residual

    cdef Py_ssize_t walk(
        self, Py_ssize_t item, CSR rows, Budget budget, bint with_agreement, WalkScratch scratch
    ) noexcept nogil:
        """Adds the CSR rows of the item's raters to `shared`; returns how many items it touched."""
        cdef Py_ssize_t t, e, stop, line, user, stride, step, work = 0, n = 0
        cdef Shared* shared = &scratch.shared[0]
        cdef int32_t* touched = &scratch.touched[0]
        cdef const int32_t* indices = &rows.indices[0]
        cdef int32_t other
        cdef float weight, weighted
        for t in range(self.by_item.indptr[item], self.by_item.indptr[item + 1]):
            work += min(rows.size(self.by_item.indices[t]), budget.of_user)
        stride = work // budget.in_all + 1
        t = self.by_item.indptr[item]
        while t < self.by_item.indptr[item + 1]:
            user = self.by_item.indices[t]
            step = rows.size(user) // budget.of_user + 1
            weight = <float>(self.user_weights[user] * stride * step)
            weighted = weight * <float>residual_of(self, user, item, self.by_item.data[t])
            if t + stride < self.by_item.indptr[item + 1]:
                e = rows.indptr[self.by_item.indices[t + stride]]
                for line in range(4):
                    prefetch(indices + e + 16 * line)
            # Each item starts elsewhere, so that no rating of a heavy user is always left out.
            e, stop = rows.indptr[user] + item % step, rows.indptr[user + 1]
            while e < stop:
                other = touched[n] = indices[e]
                n += shared[other].count == 0
                shared[other].count += 1
                shared[other].weight += weight
                if with_agreement:
                    shared[other].agreement += weighted * <float>residual_of(
                        self, user, other, rows.data[e]
                    )
                e += step
            t += stride
        return n

    def write_similar(
        self,
        const int32_t[::1] items,
        const uint8_t[::1] allowed,
        int32_t[:, ::1] found,
        double[:, ::1] similarities,
        WalkScratch scratch not None,
    ):
        """Fills a row for each item with the most similar allowed ones, as far as there are any."""
        cdef Py_ssize_t row, item, t, other, n
        cdef Shared both
        cdef double cosine, correlation
        with nogil:
            for row in range(items.shape[0]):
                item, n = items[row], 0
                for t in range(self.walk(item, self.by_user, FOR_SIMILAR, True, scratch)):
                    other = scratch.touched[t]
                    both = take(scratch, other)
                    if both.count < 2 or other == item or not allowed[other]:
                        continue
                    cosine = evidence(both) / sqrt(self.masses[item] * self.masses[other])
                    correlation = both.agreement / sqrt(
                        self.energies[item] * self.energies[other] + 1e-9
                    )
                    if self.masses[other] > self.masses[item]:
                        cosine *= pow(self.masses[item] / self.masses[other], FAME_DISCOUNT)
                    scratch.selector.keys[n] = min(cosine, 1.0) * exp(min(correlation, 1.0) - 1)
                    scratch.selector.ids[n] = <int32_t>other
                    n += 1
                for t in range(scratch.selector.best(n, found.shape[1], 0)):
                    found[row, t] = scratch.selector.ids[t]
                    similarities[row, t] = scratch.selector.keys[t]


cdef inline double residual_of(
    CoRaters self, Py_ssize_t user, Py_ssize_t item, double rating
) noexcept nogil:
    return (rating - self.user_offsets[user] - self.item_biases[item]) / self.unit


cdef inline Shared take(WalkScratch scratch, Py_ssize_t item) noexcept nogil:
    cdef Shared both = scratch.shared[item]
    scratch.shared[item] = Shared(0, 0, 0)
    return both


cdef inline double evidence(Shared both) noexcept nogil:
    return both.weight * (both.count - 1) / both.count


@cython.final
cdef class SparseLinks:
    """Each item's strongest links, leaving out the pairs within the head. Computed on demand.

    The head is the most rated items, which `ranks` numbers first. `tail_rows` are the users'
    ratings of the other items.
    """

    def __init__(
        self, CoRaters co_raters not None, ranks, Py_ssize_t n_head, CSR tail_rows not None,
        CacheBudget cache not None,
    ):
        self.co_raters, self.ranks, self.n_head = co_raters, ranks, n_head
        self.tail_rows = tail_rows
        self.memo = Memo(cache, len(ranks))

    cdef const Link* compute(self, Py_ssize_t item, WalkScratch scratch) noexcept nogil:
        cdef Py_ssize_t t, other, n_touched = 0, n = 0
        cdef Shared both
        cdef Link* links = &scratch.links[0]
        cdef double* keys = scratch.selector.keys
        cdef int32_t* ids = scratch.selector.ids
        cdef const double* masses = &self.co_raters.masses[0]
        if self.ranks[item] < self.n_head:
            n_touched = self.co_raters.walk(item, self.tail_rows, FOR_LINKS, False, scratch)
        elif self.co_raters.by_item.size(item) > 1:
            n_touched = self.co_raters.walk(
                item, self.co_raters.by_user, FOR_LINKS, False, scratch
            )
        for t in range(n_touched):
            other = ids[n] = scratch.touched[t]
            both = take(scratch, other)
            keys[n] = evidence(both)
            n += (both.count > 1) & (other != item)
        for t in range(n):
            # The square of the cosine, but for a constant.
            keys[t] *= keys[t] / masses[ids[t]]
        n = scratch.selector.best(n, N_LINKS, 0)
        for t in range(n):
            links[t].rank = self.ranks[ids[t]]
            links[t].weight = <float>(sqrt(keys[t] * masses[ids[t]]) / (masses[item] + DOUBT))
        links[n] = Link(-1, 0)
        self.memo.put(item, links, (n + 1) * sizeof(Link))
        return links
