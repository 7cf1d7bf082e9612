"""The chance that a user would pick each item, from who rated what, and the likeliest items.

Each rated item j votes for its nearest neighbours i with an estimate of P(i | j), and the share
of all users who rated i is one more vote. The chance is the mean vote.
"""

cimport cython
from libc.math cimport INFINITY, rint
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..data._csr cimport CSR
from ..runtime._select cimport Selector
from ..runtime._tuples cimport named_tuple, set_field
from ..similarity._neighbours cimport NeighbourList, Neighbours, NeighbourScratch

import numpy as np

# P(i | j) is (co-raters - 1) / (raters of j + DOUBT): one shared rater is no evidence.
cdef double DOUBT = 5

cdef enum:
    UNSEEN, VOTED, BARRED


@cython.final
cdef class Space:
    cdef NeighbourScratch neighbours
    cdef Selector selector
    cdef double[::1] votes
    cdef uint8_t[::1] states


@cython.final
cdef class Picks:
    """`ranks` numbers the items from the most rated on, and `by_rank` is its inverse."""

    cdef const double[::1] counts, roots
    cdef const int32_t[::1] ranks, by_rank
    cdef double n_users
    cdef list scratches

    def __init__(self, counts, ranks, by_rank, double n_users):
        self.counts, self.roots = counts.astype(np.float64), np.sqrt(counts)
        self.ranks, self.by_rank, self.n_users = ranks, by_rank, n_users
        self.scratches = []

    def shortlist(
        self,
        Neighbours neighbours not None,
        CSR lists not None,
        const int32_t[::1] users,
        catalogue,
        int32_t[:, ::1] items,
        double[:, ::1] chances,
    ):
        """Fills a row per user with their likeliest unrated items; the rest of it is left alone.

        `catalogue` is a flag for each item that may be listed, and those items by rank.
        """
        cdef const uint8_t[::1] allowed = catalogue[0]
        cdef const int32_t[::1] popular = catalogue[1]
        cdef Py_ssize_t row, t, n, n_items = self.counts.shape[0]
        cdef Space scratch
        try:
            scratch = self.scratches.pop()
        except IndexError:
            scratch = Space()
            scratch.neighbours, scratch.selector = NeighbourScratch(neighbours), Selector(n_items)
            scratch.votes, scratch.states = np.zeros(n_items), np.zeros(n_items, np.uint8)
        with nogil:
            for row in range(users.shape[0]):
                n = self.vote(neighbours, lists, users[row], scratch)
                n = self.choose(n, allowed, popular, items.shape[1], scratch)
                for t in range(n):
                    items[row, t] = self.by_rank[scratch.selector.ids[t]]
                    chances[row, t] = scratch.selector.keys[t] / (lists.size(users[row]) + 1)
                for t in range(lists.indptr[users[row]], lists.indptr[users[row] + 1]):
                    scratch.states[lists.indices[t]] = UNSEEN
                    scratch.votes[lists.indices[t]] = 0
        self.scratches.append(scratch)

    cdef Py_ssize_t vote(
        self, Neighbours neighbours, CSR lists, Py_ssize_t user, Space scratch
    ) noexcept nogil:
        """Lists the unrated items that got votes in the selector's ids, and returns how many."""
        cdef Py_ssize_t t, e, n = 0
        cdef int32_t voter, item
        cdef int32_t* voted = scratch.selector.ids
        cdef uint8_t* states = &scratch.states[0]
        cdef double* votes = &scratch.votes[0]
        cdef const double* roots = &self.roots[0]
        cdef double share, root
        cdef NeighbourList listed
        for t in range(lists.indptr[user], lists.indptr[user + 1]):
            states[lists.indices[t]] = BARRED
        for t in range(lists.indptr[user], lists.indptr[user + 1]):
            voter = lists.indices[t]
            if t + 3 < lists.indptr[user + 1]:
                neighbours.expect(lists.indices[t + 3])
            if self.counts[voter] < 2:
                continue
            listed = neighbours.of(voter, scratch.neighbours)
            share, root = 1 / (self.counts[voter] + DOUBT), roots[voter]
            for e in range(listed.n):
                item = listed.ids[e]
                # The cosine times both roots is the number of co-raters.
                votes[item] += (rint(listed.sims[e] * root * roots[item]) - 1) * share
                voted[n] = item
                n += states[item] == UNSEEN
                states[item] |= VOTED
        return n

    cdef Py_ssize_t choose(
        self, Py_ssize_t n_voted, const uint8_t[::1] allowed, const int32_t[::1] popular,
        Py_ssize_t width, Space scratch,
    ) noexcept nogil:
        cdef Py_ssize_t t = 0, n = n_voted
        cdef int32_t item
        cdef int32_t* ids = scratch.selector.ids
        # Of the items without votes, only the most popular can make the list.
        while t < popular.shape[0] and n < n_voted + width:
            ids[n] = popular[t]
            n += scratch.states[popular[t]] == UNSEEN
            t += 1
        for t in range(n):
            item = ids[t]
            scratch.selector.keys[t] = allowed[item] * (
                scratch.votes[item] + self.counts[item] / self.n_users
            )
            ids[t] = self.ranks[item]
            scratch.votes[item], scratch.states[item] = 0, UNSEEN
        return scratch.selector.best(n, width, 0)


def best_columns(
    const double[:, ::1] scores, const int32_t[:, ::1] items, const int32_t[::1] ranks, Py_ssize_t n
):
    """For each row, the columns of its n best scores above -inf, or -1; ties go by rank."""
    result = np.full((scores.shape[0], n), -1, np.int64)
    cdef int64_t[:, ::1] columns = result
    cdef int32_t[::1] column_of = np.empty(ranks.shape[0], np.int32)
    cdef Selector selector = Selector(scores.shape[1])
    cdef Py_ssize_t row, t, count
    with nogil:
        for row in range(scores.shape[0]):
            count = 0
            for t in range(scores.shape[1]):
                if items[row, t] >= 0:
                    selector.keys[count], selector.ids[count] = scores[row, t], ranks[items[row, t]]
                    column_of[selector.ids[count]] = <int32_t>t
                    count += 1
            for t in range(selector.best(count, n, -INFINITY)):
                columns[row, t] = column_of[selector.ids[t]]
    return result


def named_lists(
    kind, list item_ids, const int32_t[:, ::1] items, const double[:, ::1] scores,
    const double[:, ::1] estimates, list personalized,
):
    """A list of `kind` tuples for each row, as far as its items go."""
    cdef list lists = [], entries
    cdef Py_ssize_t row, t
    for row in range(items.shape[0]):
        entries = []
        for t in range(items.shape[1]):
            if items[row, t] >= 0:
                entry = named_tuple(kind, 4)
                set_field(entry, 0, item_ids[items[row, t]])
                set_field(entry, 1, scores[row, t])
                set_field(entry, 2, estimates[row, t])
                set_field(entry, 3, personalized[row])
                entries.append(entry)
        lists.append(entries)
    return lists
