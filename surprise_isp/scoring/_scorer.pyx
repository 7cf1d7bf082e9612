"""What the neighbourhood rules share: centring, results, and the ways into their one kernel."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t

from ..similarity._kernel cimport raise_failure

import numpy as np

RESULT = np.dtype([("estimate", "f8"), ("weight", "f8"), ("used", "i4"), ("substituted", "i4")])
TRACE = np.dtype([
    ("similarity", "f8"), ("weight", "f8"), ("rating", "f8"), ("deviation", "f8"),
    ("neighbour", "i4"), ("substituted", "i4"),
])


@cython.final
cdef class Rule:
    """estimate = base + scale * the weighted mean of the neighbours' scaled deviations.

    A base is the mean plus the offsets of x and y, and a deviation is a rating less its base.
    `offsets` is (x's, queries', y's), and `scales` is (x's, queries') or None. The queries are the
    x's themselves, or histories. With too few neighbours the estimate is the base if the rule
    `falls_back`, and impossible otherwise.
    """

    def __init__(
        self,
        tuple offsets,
        Py_ssize_t min_k,
        *,
        double mean=0,
        tuple scales=None,
        bint falls_back=False,
        bint answers_unknown=False,
        bint user_based=False,
    ):
        self.mean = mean
        self.x_offsets, self.query_offsets, self.y_offsets = offsets
        self.scaled = scales is not None
        if self.scaled:
            self.x_scales, self.query_scales = scales
        self.min_k = max(1, min_k)
        self.falls_back, self.answers_unknown = falls_back, answers_unknown
        self.user_based = user_based

    cdef double base(self, Py_ssize_t x, Py_ssize_t y) noexcept nogil:
        cdef double of_x = self.query_offsets[x] if x >= 0 else 0
        cdef double of_y = self.y_offsets[y] if y >= 0 else 0
        # Surprise adds the user's bias first.
        return self.mean + of_x + of_y if self.user_based else self.mean + of_y + of_x


cdef inline Result without_id(Rule rule, Py_ssize_t x, Py_ssize_t y) noexcept nogil:
    return Result(rule.base(x, y) if rule.answers_unknown else NAN, 0, -1, 0)


cdef class Scorer:
    """Scores pairs for each of the ascending `ks`. Subclasses implement `run` and `new_scratch`.

    A scratch is one thread's working memory. Scorers that differ only in their queries may share
    their `ScratchPool`.
    """

    def __init__(self, Rule rule not None, ks, scratches not None):
        self.rule = rule
        self.ks = np.array(ks, np.int64)
        self.n_ks = self.ks.shape[0]
        self.scratches = scratches

    cdef object new_scratch(self):
        raise NotImplementedError

    cdef void run(self, const Job* job, scratch) noexcept nogil:
        with gil:
            raise NotImplementedError

    cdef int execute(self, const Job* job) except -1:
        scratch = self.scratches.take() or self.new_scratch()
        with nogil:
            self.run(job, scratch)
        # After a failure the scratch may hold a wrong row, so it is dropped.
        raise_failure()
        self.scratches.give_back(scratch)
        return 0

    def score_unknown(
        self, const int32_t[::1] x, const int32_t[::1] y, const int64_t[::1] pairs,
        Result[:, ::1] results,
    ):
        cdef Py_ssize_t t, column
        for t in range(pairs.shape[0]):
            for column in range(self.n_ks):
                results[pairs[t], column] = without_id(self.rule, x[pairs[t]], y[pairs[t]])

    def score(
        self, const int32_t[::1] x, const int32_t[::1] y, const int64_t[::1] pairs,
        Result[:, ::1] results, bint bulk,
    ):
        """Scores those pairs, which are quickest in the order of `sort_keys`."""
        cdef Job job
        if pairs.shape[0]:
            job = Job(&x[0], &y[0], &pairs[0], pairs.shape[0], &results[0, 0], bulk, NULL)
            self.execute(&job)

    cdef int one(self, int32_t x, int32_t y, Result* results, Trace* traces) except -1:
        """A batch of one pair."""
        cdef int64_t only_pair = 0
        cdef Job job = Job(&x, &y, &only_pair, 1, results, False, traces)
        if self.n_ks > MOST_SINGLE_RESULTS:
            raise ValueError("Too many ks for a single pair.")
        if x >= 0 and y >= 0:
            return self.execute(&job)
        results[0] = without_id(self.rule, x, y)
        return 0

    def score_one(self, int32_t x, int32_t y):
        """For the first k: the estimate, its number of neighbours, and of substitutes."""
        cdef Result results[MOST_SINGLE_RESULTS]
        self.one(x, y, results, NULL)
        return results[0].estimate, results[0].used, results[0].substituted

    def trace(self, int32_t x, int32_t y):
        """The estimate, its base, and the neighbours, whose `deviation` is their contribution."""
        traces = np.zeros(self.ks[self.n_ks - 1] + 1, TRACE)
        cdef Trace[::1] room = traces
        cdef Result results[MOST_SINGLE_RESULTS]
        self.one(x, y, results, &room[0])
        traces = traces[:results[0].used if results[0].used >= self.rule.min_k else 0]
        if len(traces):
            scale = self.rule.query_scales[x] if self.rule.scaled else 1
            traces["deviation"] *= traces["weight"] * (scale / results[0].weight)
        return results[0].estimate, self.rule.base(x, y), traces
