"""The features of a (user, item) pair, and their weighted sum.

A feature's weight is itself a weighted sum of a few gates, such as how little is known about the
user. So one set of weights serves newcomers and regulars alike.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..scoring._scorer cimport MOST_SINGLE_RESULTS, Result, Scorer
from ._factors cimport ITEM_BIAS, N_TASTES, USER_BIAS

import numpy as np

cpdef enum:
    N_GATES = 5
    # The features of the two profiles come first, then the latent term's, then each pool's.
    N_PROFILE_FEATURES = 17
    N_LATENT_FEATURES = 3
    FEATURES_PER_POOL = 4

cdef enum:
    FIRST_POOL = N_PROFILE_FEATURES + N_LATENT_FEATURES
    MOST_POOLS = 2 * MOST_SINGLE_RESULTS
    MOST_FEATURES = FIRST_POOL + FEATURES_PER_POOL * MOST_POOLS

# As multiples of a pool's typical weight, so that they suit dense and sparse data alike.
cdef double SLIGHT_SHRINKAGE = 0.1, STRONG_SHRINKAGE = 2
# Products of biases stop growing here, so that an extreme user is not extrapolated from.
cdef double HIGHEST_LEVEL = 2


cdef struct Profile:
    # Biases and the spread, less 1, are in standard deviations of the ratings.
    double bias
    double log_count
    # 1 without ratings, and near 0 with many.
    double doubt
    double spread
    double company_bias
    double company_log_count


cdef struct Pair:
    const Profile* user
    const Profile* item
    const double* user_factors
    const float* item_factors
    Result sums[MOST_POOLS]


cdef inline double level_of(const Pair* pair) noexcept nogil:
    return max(-HIGHEST_LEVEL, min(HIGHEST_LEVEL, pair.user.bias + pair.item.bias))


cdef inline void fill_gates(const Pair* pair, double* out) noexcept nogil:
    out[0], out[1], out[2] = 1, pair.user.doubt, pair.item.doubt
    out[3], out[4] = level_of(pair), pair.user.spread


cdef inline void fill_side(const Profile* own, const Profile* other, double* out) noexcept nogil:
    out[0], out[1], out[2] = own.bias, own.log_count, own.spread
    out[3], out[4] = own.company_bias, own.company_log_count
    out[5] = own.doubt == 1
    out[6] = other.company_bias if own.doubt == 1 else 0


@cython.final
cdef class BlendKernel:
    """Each table has a last row for the id -1. `weights` has a row of gates for each feature."""

    cdef Scorer item_scorer, user_scorer
    cdef const double[:, ::1] users, items, user_factors, weights
    cdef const float[:, ::1] item_factors
    cdef const double[::1] typical
    cdef double mean, unit

    def __init__(self, scorers, profiles, factors, typical, weights, double mean, double unit):
        self.item_scorer, self.user_scorer = scorers
        self.users, self.items = profiles
        self.user_factors, self.item_factors = factors
        self.typical, self.weights, self.mean, self.unit = typical, weights, mean, unit

    cdef inline void describe(self, Py_ssize_t user, Py_ssize_t item, Pair* pair) noexcept nogil:
        user += self.users.shape[0] * (user < 0)
        item += self.items.shape[0] * (item < 0)
        pair.user = <const Profile*>&self.users[user, 0]
        pair.item = <const Profile*>&self.items[item, 0]
        pair.user_factors = &self.user_factors[user, 0]
        pair.item_factors = &self.item_factors[item, 0]

    cdef inline void take_sums(
        self, const Result[:, ::1] of_items, const Result[:, ::1] of_users, Py_ssize_t t,
        Pair* pair,
    ) noexcept nogil:
        cdef Py_ssize_t pool
        for pool in range(of_items.shape[1]):
            pair.sums[pool] = of_items[t, pool]
        for pool in range(of_users.shape[1]):
            pair.sums[of_items.shape[1] + pool] = of_users[t, pool]

    cdef void fill_features(self, const Pair* pair, double* out) noexcept nogil:
        cdef Py_ssize_t k, pool
        cdef double level = level_of(pair), taste = 0, slight, strong
        cdef Result sums
        out[0], out[1], out[2] = 1, level * level, pair.user.log_count * pair.item.log_count / 8
        fill_side(pair.user, pair.item, out + 3)
        fill_side(pair.item, pair.user, out + 10)
        for k in range(N_TASTES):
            taste += pair.user_factors[k] * pair.item_factors[k]
        out += N_PROFILE_FEATURES
        out[0], out[1], out[2] = taste, pair.user_factors[USER_BIAS], pair.item_factors[ITEM_BIAS]
        out += N_LATENT_FEATURES
        for pool in range(self.typical.shape[0]):
            sums = pair.sums[pool]
            slight = 1 / (sums.weight + SLIGHT_SHRINKAGE * self.typical[pool])
            strong = 1 / (sums.weight + STRONG_SHRINKAGE * self.typical[pool])
            out[0], out[1] = sums.estimate * slight, sums.estimate * strong
            out[2], out[3] = sums.weight * slight, sums.weight * strong
            out += FEATURES_PER_POOL

    cdef double estimate(self, const Pair* pair) noexcept nogil:
        cdef double features[MOST_FEATURES]
        cdef double gates[N_GATES]
        cdef double totals[N_GATES]
        cdef const double* weights = &self.weights[0, 0]
        cdef double total = pair.user.bias + pair.item.bias
        cdef Py_ssize_t feature, gate
        self.fill_features(pair, features)
        fill_gates(pair, gates)
        memset(totals, 0, sizeof(totals))
        for feature in range(self.weights.shape[0]):
            for gate in range(N_GATES):
                totals[gate] += features[feature] * weights[feature * N_GATES + gate]
        for gate in range(N_GATES):
            total += gates[gate] * totals[gate]
        return self.mean + self.unit * total

    def write_estimates(
        self, const int32_t[::1] users, const int32_t[::1] items, const Result[:, ::1] of_items,
        const Result[:, ::1] of_users, double[::1] out, Py_ssize_t start, Py_ssize_t stop,
    ):
        cdef Pair pair
        cdef Py_ssize_t t
        with nogil:
            for t in range(start, stop):
                self.describe(users[t], items[t], &pair)
                self.take_sums(of_items, of_users, t, &pair)
                out[t] = self.estimate(&pair)

    def examples(
        self, const int32_t[::1] users, const int32_t[::1] items, const Result[:, ::1] of_items,
        const Result[:, ::1] of_users,
    ):
        """Each pair's features, its gates, and its baseline's lead on the mean."""
        cdef Py_ssize_t t, n = users.shape[0]
        n_features = FIRST_POOL + FEATURES_PER_POOL * self.typical.shape[0]
        arrays = np.empty((n, n_features)), np.empty((n, N_GATES)), np.empty(n)
        cdef double[:, ::1] features = arrays[0], gates = arrays[1]
        cdef double[::1] leads = arrays[2]
        cdef Pair pair
        with nogil:
            for t in range(n):
                self.describe(users[t], items[t], &pair)
                self.take_sums(of_items, of_users, t, &pair)
                self.fill_features(&pair, &features[t, 0])
                fill_gates(&pair, &gates[t, 0])
                leads[t] = pair.user.bias + pair.item.bias
        return arrays

    cdef int find(self, int32_t user, int32_t item, Pair* pair) except -1:
        self.describe(user, item, pair)
        memset(pair.sums, 0, sizeof(pair.sums))
        if user >= 0 and item >= 0:
            self.item_scorer.one(item, user, pair.sums, NULL)
            self.user_scorer.one(user, item, pair.sums + self.item_scorer.n_ks, NULL)
        return 0

    def estimate_one(self, int32_t user, int32_t item):
        cdef Pair pair
        self.find(user, item, &pair)
        return self.estimate(&pair)

    def linearised(self, int32_t user, int32_t item, double[::1] factors, of_residuals):
        """The estimate is linear in the user's factors and in the sums of `of_residuals` pools.

        Returns it for the given factors and with those sums at 0, and its slopes along both.
        """
        cdef Pair pair
        cdef Py_ssize_t k
        cdef double kept
        self.find(user, item, &pair)
        pair.user_factors = &factors[0]
        for k in of_residuals:
            pair.sums[k].estimate = 0
        cdef double base = self.estimate(&pair)
        of_factors, of_sums = np.zeros(factors.shape[0]), np.zeros(self.typical.shape[0])
        for k in range(factors.shape[0]):
            kept = factors[k]
            factors[k] += 1
            of_factors[k], factors[k] = self.estimate(&pair) - base, kept
        for k in of_residuals:
            # A step of the sum's own size keeps rounding small.
            pair.sums[k].estimate = pair.sums[k].weight + self.typical[k]
            of_sums[k] = (self.estimate(&pair) - base) / pair.sums[k].estimate
            pair.sums[k].estimate = 0
        return base, of_factors, of_sums
