"""The items that a user is likeliest to pick, and what their ratings say about liking each.

Every rated item is a voter. It gives its weight times its link to each item that it is linked to:
by a dense weight within the head, and by a sparse link otherwise. Items go by rank here: the
head's, which are the most rated, come first. Dense weights are 16-bit `steps` times a step size.
"""

cimport cython
from libc.math cimport INFINITY, exp2, isnan
from libc.stdint cimport int16_t, int32_t, int64_t
from libc.string cimport memset

from ..data._csr cimport CSR
from ..runtime._portable cimport only_doubles, only_floats, prefetch, wide
from ..runtime._select cimport Selector
from ._co_raters cimport Link, SparseLinks, WalkScratch

import numpy as np

from .interactions import BIAS_PENALTY

cdef enum:
    MOST_VOTERS = 2000
    UNSEEN = 0
    VOTED = 1
    RATED = 2

cdef double USER_PENALTY = BIAS_PENALTY
# A user's mean is shrunk towards the global one by this many ratings' worth.
cdef double MEAN_PRIOR = 10
# A voter weighs 1, plus this per standard deviation above its user's mean.
cdef double LIKE_SLOPE = 0.1
# More than one deviation below it, the weight falls this much faster, down to the lowest.
cdef double DISLIKE_SLOPE = 2.5, LOWEST_WEIGHT = -1.5
# For a history of n ratings, DISLIKE_SLOPE is multiplied by min(1, SHORT_HISTORY / n). In a long
# one, even a low rating is evidence of the kind of item that the user picks.
cdef double SHORT_HISTORY = 12
# The verdict on an item is the mean of the voters' residuals, weighted by their squared links to
# it. It is shrunk by half where the links have this norm.
cdef double WEAK_LINK = 0.02
# The dense taste weights count this many times as much as that verdict.
cdef double DENSE_TASTE = 2
# An item that was voted down keeps this share of its popularity, so that lists stay full.
cdef double LEAST_SHARE = 1e-6

# A rating this far below its user's mean, in standard deviations, is no reason to show them.
cdef double DISLIKED = -0.25

VOTER = np.dtype([("weight", "f8"), ("residual", "f8"), ("lead", "f8"), ("entry", "i8")])
VOTES = np.dtype([("total", "f4"), ("strength", "f4"), ("verdict", "f4"), ("state", "i4")])


cdef struct Voter:
    double weight
    # The rating less its baseline, and less its user's mean, in standard deviations.
    double residual
    double lead
    Py_ssize_t entry


cdef struct Votes:
    float total
    # The squared links, and those times the voters' residuals.
    float strength
    float verdict
    int32_t state


@cython.final
cdef class ShortlistScratch:
    cdef WalkScratch walk
    cdef Selector selector
    cdef Voter[::1] voters
    cdef Votes[::1] votes
    cdef float[::1] dense
    cdef int32_t[::1] voted, in_head
    cdef double popularity

    def __init__(self, Py_ssize_t n_items):
        self.walk, self.selector = WalkScratch(n_items), Selector(n_items + 1)
        self.voters = np.empty(MOST_VOTERS, VOTER)
        self.votes = np.zeros(n_items, VOTES)
        self.dense = np.empty(n_items + 1, np.float32)
        self.voted, self.in_head = np.empty((2, n_items + 1), np.int32)


cdef wide add_rows(
    only_floats out, const int16_t** rows, const float* weights, Py_ssize_t n
) noexcept nogil:
    cdef const int16_t* a = rows[0]
    cdef const int16_t* b = rows[1]
    cdef const int16_t* c = rows[2]
    cdef const int16_t* d = rows[3]
    cdef float of_a = weights[0], of_b = weights[1], of_c = weights[2], of_d = weights[3]
    cdef Py_ssize_t t
    for t in range(n):
        out[t] += (of_a * a[t] + of_b * b[t]) + (of_c * c[t] + of_d * d[t])


cdef wide add_dislike(
    only_floats out, const int16_t* row, float weight, Py_ssize_t n
) noexcept nogil:
    """A dislike counts against the items that it is linked to, and never for the others."""
    cdef Py_ssize_t t
    for t in range(n):
        out[t] += weight * max(row[t], 0)


cdef inline double chance(double votes, double share, double popularity) noexcept nogil:
    return max(votes + popularity * share, LEAST_SHARE * share)


cdef wide head_keys(
    const float* votes, const double* shares, const double* multipliers, double popularity,
    Py_ssize_t n, only_doubles keys, int32_t* ids,
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        keys[t] = chance(votes[t], shares[t], popularity) * multipliers[t]
    for t in range(n):
        ids[t] = <int32_t>t


@cython.final
cdef class Shortlister:
    """`shares` is each rank's popularity. Without weights and links, nothing else counts."""

    cdef const int32_t[::1] ranks
    cdef const double[::1] shares, item_biases
    cdef const int16_t[:, ::1] pick_steps, taste_steps
    cdef SparseLinks links
    cdef Py_ssize_t n_head
    cdef double mean, unit, pick_step, taste_step
    cdef double link_weight, old_weight, half_life
    cdef double popularity, absent_popularity, present, trend_half_life

    def __init__(self, data, ranks, shares, picks, tastes, SparseLinks links, settings, fashion):
        self.mean, self.unit, self.item_biases = data.mean, data.unit, data.biases[1]
        self.ranks, self.shares, self.links = ranks, shares, links
        self.pick_steps, self.pick_step = picks
        self.taste_steps, self.taste_step = tastes
        self.n_head = self.pick_steps.shape[0]
        self.link_weight, self.popularity = settings.link_weight, settings.popularity
        self.old_weight, self.half_life = settings.old_weight, settings.half_life
        self.absent_popularity = settings.absent_popularity
        self.present, self.trend_half_life = fashion.present, fashion.half_life

    def fill(
        self,
        histories,
        const int32_t[::1] users,
        catalogue,
        int32_t[:, ::1] found,
        double[:, ::1] chances,
        double[:, ::1] tastes,
        ShortlistScratch scratch not None,
    ):
        """Fills a row per user with the ranks of their likeliest unrated items, as far as any go.

        `catalogue` is a multiplier for each rank, and the tail's ranks from the likeliest on.
        """
        cdef CSR rows = histories[0]
        cdef const double[::1] seconds = histories[1]
        cdef const double[::1] multipliers = catalogue[0]
        cdef const int32_t[::1] tail = catalogue[1]
        cdef Py_ssize_t row, user, t, n, n_voters, n_voted, rank
        with nogil:
            for row in range(users.shape[0]):
                user = users[row]
                n_voters = self.weigh(rows, seconds, user, scratch)
                for t in range(rows.indptr[user], rows.indptr[user + 1]):
                    scratch.votes[self.ranks[rows.indices[t]]].state = RATED
                n_voted = self.vote(rows, n_voters, scratch)
                scratch.popularity = self.popularity_for(rows, seconds, user)
                n = self.choose(n_voted, multipliers, tail, rows, user, found.shape[1], scratch)
                for t in range(n):
                    found[row, t] = scratch.selector.ids[t]
                    chances[row, t] = scratch.selector.keys[t]
                if n:
                    self.judge(rows, n_voters, &found[row, 0], n, &tastes[row, 0], scratch)
                for t in range(n_voted):
                    rank = scratch.voted[t]
                    scratch.votes[rank] = Votes(0, 0, 0, UNSEEN)
                for t in range(rows.indptr[user], rows.indptr[user + 1]):
                    rank = self.ranks[rows.indices[t]]
                    scratch.votes[rank] = Votes(0, 0, 0, UNSEEN)

    def write_reasons(
        self, histories, const int32_t[::1] users, const int32_t[::1] ranks,
        int64_t[:, ::1] entries, double[:, ::1] shares, ShortlistScratch scratch not None,
    ):
        """For each user and rank, the entries that raise it most, and their shares of all that do.

        The rest of a row is left alone.
        """
        cdef CSR rows = histories[0]
        cdef const double[::1] seconds = histories[1]
        cdef double* votes = scratch.selector.keys
        cdef Py_ssize_t pair, t, n = 0
        cdef Voter voter
        cdef double total, link
        with nogil:
            for pair in range(users.shape[0]):
                if pair == 0 or users[pair] != users[pair - 1]:
                    n = self.weigh(rows, seconds, users[pair], scratch)
                total = 0
                for t in range(n):
                    voter = scratch.voters[t]
                    link = self.link(rows.indices[voter.entry], ranks[pair], scratch)
                    votes[t] = link * voter.weight if link > 0 and voter.lead > DISLIKED else 0
                    scratch.selector.ids[t] = <int32_t>t
                    total += votes[t]
                for t in range(scratch.selector.best(n, entries.shape[1], 0)):
                    entries[pair, t] = scratch.voters[scratch.selector.ids[t]].entry
                    shares[pair, t] = votes[t] / total

    cdef double link(
        self, Py_ssize_t item, Py_ssize_t rank, ShortlistScratch scratch
    ) noexcept nogil:
        if max(self.ranks[item], rank) < self.n_head:
            return self.pick_steps[self.ranks[item], rank] * self.pick_step
        if self.links is None:
            return 0
        cdef const Link* link = self.links.of(item, scratch.walk)
        while link.rank >= 0 and link.rank != rank:
            link += 1
        return self.link_weight * link.weight

    cdef double popularity_for(
        self, CSR rows, const double[::1] seconds, Py_ssize_t user
    ) noexcept nogil:
        """The longer a user has been away, the more it counts what is popular now."""
        cdef Py_ssize_t t
        cdef double latest = -INFINITY
        if seconds is None or self.trend_half_life == INFINITY:
            return self.popularity
        for t in range(rows.indptr[user], rows.indptr[user + 1]):
            latest = seconds[t] if seconds[t] > latest else latest
        return self.popularity + self.absent_popularity * (
            1 - exp2(min(latest - self.present, 0.0) / self.trend_half_life)
        )

    cdef Py_ssize_t weigh(
        self, CSR rows, const double[::1] seconds, Py_ssize_t user, ShortlistScratch scratch
    ) noexcept nogil:
        """Writes the voters into the scratch, and returns how many."""
        cdef Py_ssize_t t, size = rows.size(user), n = min(size, <Py_ssize_t>MOST_VOTERS)
        cdef double mean = 0, bias = 0, rating
        cdef double steepness = DISLIKE_SLOPE * min(1.0, SHORT_HISTORY / max(size, 1))
        cdef Voter* voter
        if self.n_head == 0 and self.links is None:
            return 0
        for t in range(rows.indptr[user], rows.indptr[user + 1]):
            mean += rows.data[t] - self.mean
            bias += rows.data[t] - self.mean - self.item_biases[rows.indices[t]]
        mean = self.mean + mean / (size + MEAN_PRIOR)
        bias = self.mean + bias / (size + USER_PENALTY)
        self.weigh_by_age(rows, seconds, user, n, scratch)
        for t in range(n):
            voter = &scratch.voters[t]
            rating = rows.data[voter.entry]
            voter.lead = (rating - mean) / self.unit
            voter.residual = (
                rating - bias - self.item_biases[rows.indices[voter.entry]]
            ) / self.unit
            voter.weight *= max(
                LOWEST_WEIGHT, 1 + LIKE_SLOPE * voter.lead + steepness * min(voter.lead + 1, 0.0)
            )
        return n

    cdef void weigh_by_age(
        self, CSR rows, const double[::1] seconds, Py_ssize_t user, Py_ssize_t n,
        ShortlistScratch scratch,
    ) noexcept nogil:
        """Takes the latest n ratings, or an even sample. Those of one moment weigh the same."""
        cdef Py_ssize_t t, first = 0, stop, start = rows.indptr[user], size = rows.size(user)
        cdef double* keys = scratch.selector.keys
        cdef double recent, decay = exp2(-1 / self.half_life), next_weight = 1
        if seconds is None or (self.old_weight == 1 and n == size):
            for t in range(n):
                scratch.voters[t].weight, scratch.voters[t].entry = 1, start + t * size // n
            return
        for t in range(size):
            keys[t] = -1e300 if isnan(seconds[start + t]) else seconds[start + t]
            scratch.selector.ids[t] = <int32_t>t
        scratch.selector.best(size, n, -INFINITY)
        for t in range(n):
            scratch.voters[t].entry = start + scratch.selector.ids[t]
        while first < n:
            stop, recent = first, 0
            while stop < n and keys[stop] == keys[first]:
                recent += next_weight
                # Subnormal numbers are slow to multiply.
                next_weight = next_weight * decay if next_weight > 1e-30 else 0
                stop += 1
            recent /= stop - first
            for t in range(first, stop):
                scratch.voters[t].weight = self.old_weight + (1 - self.old_weight) * recent
            first = stop

    cdef Py_ssize_t vote(
        self, CSR rows, Py_ssize_t n_voters, ShortlistScratch scratch
    ) noexcept nogil:
        """Sums the dense votes, and the sparse ones; returns how many unrated items got those."""
        cdef Py_ssize_t t, item, n_rows = 0, n = 0
        cdef const int16_t* batch[4]
        cdef float weights[4]
        cdef float weight, residual, size
        cdef Votes* target
        cdef const Link* link
        cdef Votes* votes = &scratch.votes[0]
        cdef int32_t* voted = &scratch.voted[0]
        memset(&scratch.dense[0], 0, self.n_head * sizeof(float))
        for t in range(n_voters):
            item = rows.indices[scratch.voters[t].entry]
            if self.ranks[item] < self.n_head:
                batch[n_rows] = &self.pick_steps[self.ranks[item], 0]
                weights[n_rows] = <float>(scratch.voters[t].weight * self.pick_step)
                if weights[n_rows] < 0:
                    add_dislike(&scratch.dense[0], batch[n_rows], weights[n_rows], self.n_head)
                else:
                    n_rows += 1
            if n_rows == 4 or (n_rows and t == n_voters - 1):
                while n_rows < 4:
                    batch[n_rows], weights[n_rows] = batch[0], 0
                    n_rows += 1
                add_rows(&scratch.dense[0], batch, weights, self.n_head)
                n_rows = 0
        for t in range(n_voters if self.links is not None else 0):
            if t + 6 < n_voters:
                prefetch(self.links.memo.entries + rows.indices[scratch.voters[t + 6].entry])
            if t + 3 < n_voters:
                self.links.prefetch_links(rows.indices[scratch.voters[t + 3].entry])
            link = self.links.of(rows.indices[scratch.voters[t].entry], scratch.walk)
            weight, residual = <float>scratch.voters[t].weight, <float>scratch.voters[t].residual
            while link.rank >= 0:
                target, size, voted[n] = votes + link.rank, link.weight, link.rank
                n += target.state == UNSEEN
                target[0] = Votes(
                    target.total + weight * size, target.strength + size * size,
                    target.verdict + size * size * residual, target.state | VOTED,
                )
                link += 1
        return n

    cdef Py_ssize_t choose(
        self, Py_ssize_t n_voted, const double[::1] multipliers, const int32_t[::1] tail, CSR rows,
        Py_ssize_t user, Py_ssize_t width, ShortlistScratch scratch,
    ) noexcept nogil:
        cdef Py_ssize_t t, rank, n = self.n_head, wanted
        cdef double* keys = scratch.selector.keys
        cdef int32_t* ids = scratch.selector.ids
        cdef double votes, popularity = scratch.popularity
        for t in range(n_voted):
            rank = scratch.voted[t]
            votes = self.link_weight * scratch.votes[rank].total
            if rank < self.n_head:
                scratch.dense[rank] += <float>votes
            else:
                keys[n] = chance(votes, self.shares[rank], popularity) * multipliers[rank]
                ids[n] = <int32_t>rank
                n += 1
        head_keys(
            &scratch.dense[0], &self.shares[0], &multipliers[0], popularity, self.n_head, keys, ids
        )
        for t in range(rows.indptr[user], rows.indptr[user + 1]):
            if self.ranks[rows.indices[t]] < self.n_head:
                keys[self.ranks[rows.indices[t]]] = 0
        # Of the tail's items without votes, only the likeliest can make the list.
        t, wanted = 0, n + width
        while t < tail.shape[0] and n < wanted:
            rank = ids[n] = tail[t]
            keys[n] = chance(0, self.shares[rank], popularity) * multipliers[rank]
            n += scratch.votes[rank].state == UNSEEN
            t += 1
        return scratch.selector.best(n, width, 0)

    cdef void judge(
        self, CSR rows, Py_ssize_t n_voters, const int32_t* found, Py_ssize_t n, double* tastes,
        ShortlistScratch scratch,
    ) noexcept nogil:
        """Each item's taste: above 0 if the voters that are linked to it were liked."""
        cdef Py_ssize_t t, e, rank, n_in_head = 0
        cdef int32_t* in_head = &scratch.in_head[0]
        # The dense votes are spent, and so are the selector's keys.
        cdef float* strengths = &scratch.dense[0]
        cdef float* verdicts = <float*>scratch.selector.keys
        cdef float* dense_tastes = verdicts + n
        cdef double sparse = self.link_weight * self.link_weight
        cdef double dense = self.pick_step * self.pick_step, strength, verdict
        cdef float residual
        for e in range(n):
            in_head[n_in_head] = found[e]
            n_in_head += found[e] < self.n_head
            strengths[e] = verdicts[e] = dense_tastes[e] = 0
        for t in range(n_voters if n_in_head else 0):
            rank = self.ranks[rows.indices[scratch.voters[t].entry]]
            residual = <float>scratch.voters[t].residual
            if rank < self.n_head:
                add_verdicts(
                    &self.pick_steps[rank, 0], in_head, n_in_head, residual, strengths, verdicts
                )
            if rank < self.taste_steps.shape[0]:
                add_tastes(&self.taste_steps[rank, 0], in_head, n_in_head, residual, dense_tastes)
        t = 0
        for e in range(n):
            strength = WEAK_LINK * WEAK_LINK + sparse * scratch.votes[found[e]].strength
            verdict, tastes[e] = sparse * scratch.votes[found[e]].verdict, 0
            if found[e] < self.n_head:
                strength += dense * strengths[t]
                verdict += dense * verdicts[t]
                tastes[e] = DENSE_TASTE * self.taste_step * dense_tastes[t]
                t += 1
            tastes[e] += verdict / strength


cdef inline void add_verdicts(
    const int16_t* links, const int32_t* ranks, Py_ssize_t n, float residual,
    only_floats strengths, only_floats verdicts,
) noexcept nogil:
    cdef Py_ssize_t e
    cdef float link
    for e in range(n):
        link = max(links[ranks[e]], 0)
        strengths[e] += link * link
        verdicts[e] += link * link * residual


cdef inline void add_tastes(
    const int16_t* weights, const int32_t* ranks, Py_ssize_t n, float residual, only_floats tastes
) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(n):
        tastes[e] += residual * weights[ranks[e]]
