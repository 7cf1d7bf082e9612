"""The latent term: a variational Bayesian factorisation of the baseline's residuals.

Each side's prior is estimated along with the factors, so there is no penalty to tune. A prior's
mean follows from who rated what, and from how much.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data._csr import CSR
from ..runtime.arrays import Floats, Singles
from ..runtime.lapack import one_blas_thread
from ..runtime.threads import run_blocks
from ._factors import ITEM_BIAS, N_TASTES, USER_BIAS, WIDTH, improve, multiply

N_SWEEPS, N_MORE_SWEEPS = 14, 5
_POWER_STEPS = 6
# The share of the residuals' variance that is taken for noise.
_NOISE_SHARE = 0.8
_FIRST_SPREAD = 0.35
# Added to a row's count where its sum becomes a mean, and where it has a say in the prior.
_COUNT_OFFSET, _SAY_OFFSET = 30, 10
_PRIOR_PENALTY = 5
_ROWS_PER_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Factors:
    """The items' factors, and what it takes to find any user's.

    A user's prior is the mean `traits` of their items, plus `by_count` times (1, log count).
    """

    # Posterior means, then variances.
    items: Singles
    traits: Singles
    by_count: Singles
    # For users and for items: the noise over the prior's variances.
    penalties: Floats
    noise: float

    def user_priors(self, rows: CSR, n_threads: int | None) -> Singles:
        priors = _mean_over(rows, self.traits, n_threads)
        priors += self.by_count[0] + self.by_count[1] * _log_counts(rows)
        return priors


def _times(
    rows: CSR, by_data: bool, others: Singles, n_threads: int | None, out: Singles | None = None
) -> Singles:
    product = np.empty((rows.n_rows, WIDTH), np.float32) if out is None else out

    def work(start: int, stop: int) -> None:
        product[start:stop] = 0
        multiply(rows, by_data, others, product, start, stop)

    run_blocks(work, rows.n_rows, n_threads)
    return product


def _mean_over(rows: CSR, others: Singles, n_threads: int | None) -> Singles:
    means = _times(rows, False, others, n_threads)
    means /= _counts(rows) + _COUNT_OFFSET
    return means


def _counts(rows: CSR) -> Singles:
    return rows.sizes.astype(np.float32)[:, None]


def _log_counts(rows: CSR) -> Singles:
    return np.log1p(_counts(rows))


def _sum_over_chunks(
    of_chunk: Callable[[slice], Any], n_rows: int, n_threads: int | None
) -> Floats:
    """Chunks stay in the cache. Their bounds are fixed, so the threads change no sum."""
    parts = [0.0] * -(-n_rows // _ROWS_PER_CHUNK)

    def work(start: int, stop: int) -> None:
        with one_blas_thread():
            for chunk in range(start, stop):
                first = chunk * _ROWS_PER_CHUNK
                parts[chunk] = of_chunk(slice(first, first + _ROWS_PER_CHUNK))

    run_blocks(work, len(parts), n_threads)
    total: Floats = np.sum(parts, axis=0, dtype=np.float64)
    return total


def _orthonormalise(vectors: Singles, scales: Singles, n_threads: int | None) -> Floats:
    """Scales the rows, takes a basis from the strongest direction on, and scales them again.

    Works in place, and returns each direction's strength. A missing one is 0.
    """

    def gram(rows: slice) -> Singles:
        vectors[rows] *= scales[rows]
        return vectors[rows].T @ vectors[rows]

    def turn(rows: slice) -> float:
        np.multiply(vectors[rows] @ to_basis, scales[rows], out=vectors[rows])
        return 0

    with one_blas_thread():
        strengths, axes = np.linalg.eigh(_sum_over_chunks(gram, len(vectors), n_threads))
    strengths, axes = strengths[::-1], axes[:, ::-1]
    present = strengths > max(1e-5 * strengths[0], 1e-20)
    norms = np.sqrt(np.where(present, strengths, np.inf))
    # An eigenvector's sign is arbitrary, and rounding must not flip it.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(WIDTH)])
    to_basis = (axes * signs / norms).astype(np.float32)
    _sum_over_chunks(turn, len(vectors), n_threads)
    return np.where(present, norms, 0)


def _singular_vectors(
    by_user: CSR, by_item: CSR, by_data: bool, rng: "np.random.Generator", n_threads: int | None
) -> tuple[Singles, Floats]:
    """The items' leading vectors of the degree-normalised matrix, over their root counts."""
    scales = (_counts(by_item) + _COUNT_OFFSET) ** -0.5
    vectors, strengths = rng.random((by_item.n_rows, WIDTH), np.float32), np.zeros(WIDTH)
    vectors -= 0.5
    vectors *= scales
    for _ in range(_POWER_STEPS + 1):
        of_users = _times(by_user, by_data, vectors, n_threads)
        of_users /= _counts(by_user) + _COUNT_OFFSET
        _times(by_item, by_data, of_users, n_threads, out=vectors)
        strengths = _orthonormalise(vectors, scales, n_threads)
    return vectors, strengths


class _Posterior:
    """The users or the items while they are learned. `features` predict the priors' means."""

    def __init__(
        self, rows: CSR, described: Singles, fixed: int, noise: float, n_threads: int | None
    ) -> None:
        self.rows, self.fixed, self.noise, self._n_threads = rows, fixed, noise, n_threads
        self.factors = np.zeros((rows.n_rows, 2 * WIDTH), np.float32)
        self.features = np.hstack([described, np.ones_like(_counts(rows)), _log_counts(rows)])
        self.priors = np.zeros((rows.n_rows, WIDTH), np.float32)
        self.penalties = np.full(WIDTH, noise / _FIRST_SPREAD**2)
        self.coefficients = np.zeros((self.features.shape[1], WIDTH), np.float32)
        # A row with few ratings mostly repeats its prior, which would slow the prior's learning.
        self._say = _counts(rows) / (_counts(rows) + _SAY_OFFSET)

        def start(chunk: slice) -> Any:
            self.factors[chunk, fixed] = self.priors[chunk, fixed] = 1
            return self._weighted(chunk) @ self.features[chunk]

        gram = self._sum(start)
        spreads = gram.diagonal() / gram[-2, -2]
        with one_blas_thread():
            self._inverse = np.linalg.inv(gram + np.diag(_PRIOR_PENALTY * spreads + 1e-12))

    def _sum(self, of_chunk: Callable[[slice], Singles]) -> Floats:
        return _sum_over_chunks(of_chunk, self.rows.n_rows, self._n_threads)

    def _weighted(self, chunk: slice) -> Any:
        return (self.features[chunk] * self._say[chunk]).T

    def sweep(self, other: "_Posterior") -> None:
        job = self.rows, other.factors, self.priors, self.penalties[None], self.noise, self.fixed
        run_blocks(partial(improve, *job, self.factors), self.rows.n_rows, self._n_threads)
        self.learn_prior()

    def learn_prior(self) -> None:
        means, variances = self.factors[:, :WIDTH], self.factors[:, WIDTH:]
        moments = self._sum(lambda chunk: self._weighted(chunk) @ means[chunk])
        with one_blas_thread():
            self.coefficients = (self._inverse @ moments).astype(np.float32)
        self.coefficients[:, self.fixed] = 0
        self.coefficients[-2, self.fixed] = 1

        def squared_misses(chunk: slice) -> Any:
            np.matmul(self.features[chunk], self.coefficients, out=self.priors[chunk])
            misses = means[chunk] - self.priors[chunk]
            misses *= misses
            misses += variances[chunk]
            return self._say[chunk].T @ misses

        spreads = self._sum(squared_misses)[0] / self._say.sum()
        self.penalties = self.noise / np.maximum(spreads, 1e-8)


class Residuals(NamedTuple):
    by_user: CSR
    by_item: CSR


def learn_factors(
    residuals: Residuals,
    seed: int,
    n_threads: int | None,
    advance: Callable[[int], object],
    start: Factors | None = None,
) -> Factors:
    """`start` was learned on most of the same ratings, and saves most of the sweeps."""
    by_user, by_item = residuals
    rng = np.random.default_rng(seed)
    noise = max(
        _NOISE_SHARE * float(np.einsum("n,n", by_user.data, by_user.data)) / by_user.n_entries, 1e-3
    )
    of_items, _ = _singular_vectors(by_user, by_item, False, rng, n_threads)
    of_users = _mean_over(by_user, of_items, n_threads)
    users = _Posterior(by_user, of_users, ITEM_BIAS, noise, n_threads)
    items = _Posterior(
        by_item, _mean_over(by_item, of_users, n_threads), USER_BIAS, noise, n_threads
    )

    if start is None:
        vectors, strengths = _singular_vectors(by_user, by_item, True, rng, n_threads)
        spreads = np.sqrt((vectors * vectors * _counts(by_item)).sum(axis=0) / by_item.n_entries)
        scales = _FIRST_SPREAD * np.sqrt(strengths / (strengths[0] + 1e-20)) / (spreads + 1e-20)
        items.factors[:, :N_TASTES] = (vectors * scales)[:, :N_TASTES]
    else:
        items.factors[:], (users.penalties, items.penalties) = start.items, start.penalties
        items.learn_prior()
        users.factors[:, :WIDTH] = users.priors = start.user_priors(by_user, n_threads)
    for _ in range(N_SWEEPS if start is None else N_MORE_SWEEPS):
        users.sweep(items)
        items.sweep(users)
        advance(1)
    with one_blas_thread():
        traits = of_items @ users.coefficients[:-2]
    penalties = np.array([users.penalties, items.penalties])
    return Factors(items.factors, traits, users.coefficients[-2:].copy(), penalties, noise)
