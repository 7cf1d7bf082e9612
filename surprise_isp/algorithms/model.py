"""What a fit leaves behind."""

import zlib
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ..data.baselines import BaselineOptions, Baselines
from ..data.oriented import OrientedRatings
from ..data.ratings import Ratings
from ..recommend.ranking import Ranker
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Floats
from ..similarity.measure import GivenMatrix, Measure
from ..similarity.registry import MeasureChoice


class Model:
    """The ratings, the options that they were fitted with, and what follows from the two.

    Kernels and caches are built on first use and never pickled.
    """

    def __init__(
        self,
        ratings: Ratings,
        user_based: bool,
        choice: MeasureChoice,
        baseline_options: BaselineOptions,
        cache_mb: float,
    ) -> None:
        self.ratings, self.user_based, self.choice = ratings, user_based, choice
        self.baseline_options, self.cache_mb = baseline_options, cache_mb
        self.given_baselines: Baselines | None = None
        self.matrix: Floats | None = None
        # Of a matrix that we built, to tell whether the caller has edited it since.
        self._checksum: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(Model, name, None), cached_property)
        }
        return state | {"matrix": self.matrix if self.has_own_matrix() else None, "_checksum": None}

    @cached_property
    def cache(self) -> CacheBudget:
        return CacheBudget(int(min(self.cache_mb * 10**6, 2**62)))

    @cached_property
    def oriented(self) -> OrientedRatings:
        given = self.given_baselines
        baselines = (lambda: given) if given else partial(self.baseline_options.fit, self.ratings)
        return OrientedRatings(self.ratings, self.user_based, cache(baselines))

    @cached_property
    def computed_measure(self) -> Measure:
        return self.choice.build(self.oriented)

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.oriented.flipped() if self.user_based else self.oriented, self.cache)

    @cached_property
    def _latest_measures(self) -> dict[bool, tuple[MeasureChoice, Measure]]:
        return {}

    def other_measure(self, user_based: bool, choice: MeasureChoice) -> Measure:
        """Any measure on either side. The latest of each side is kept for the next call."""
        latest = self._latest_measures.get(user_based)
        if latest is None or latest[0] != choice:
            oriented = self.oriented if user_based == self.user_based else self.oriented.flipped()
            latest = self._latest_measures[user_based] = choice, choice.build(oriented)
        return latest[1]

    def measure(self) -> Measure:
        """Once the matrix exists it is the source, since Surprise's users edit it in place."""
        if self.matrix is None:
            return self.computed_measure
        return GivenMatrix(self.matrix, self.computed_measure)

    def with_built_matrix(self, n_threads: int | None) -> "Model":
        matrix = self.computed_measure.matrix(n_threads)
        return self._with(matrix, zlib.crc32(matrix.data))

    def with_given_matrix(self, given: Any) -> "Model":
        """None goes back to the measure."""
        if given is None:
            return self._with(None, None)
        n = self.oriented.x.n_rows
        if np.shape(given) != (n, n) or hasattr(given, "toarray"):
            raise ValueError(
                f"sim must be a dense {n} x {n} array, "
                f"got a {type(given).__name__} of shape {np.shape(given)}."
            )
        matrix = np.asarray(given, dtype=np.float64)
        if not matrix.max() < np.inf:
            raise ValueError("sim holds NaN or infinity; use 0 for no similarity.")
        return self._with(matrix, None)

    def _with(self, matrix: Floats | None, checksum: int | None) -> "Model":
        """A new model, since copies of an algorithm share theirs."""
        model = object.__new__(Model)
        vars(model).update(vars(self), matrix=matrix, _checksum=checksum)
        return model

    def has_own_matrix(self) -> bool:
        """Whether the caller assigned the matrix, or edited ours."""
        if self.matrix is None:
            return False
        return self._checksum is None or zlib.crc32(self.matrix.data) != self._checksum
