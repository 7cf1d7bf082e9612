"""The base class of measures: it prepares arrays in Python, and its kernel computes rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..data._csr import CSR
from ..data.oriented import OrientedRatings
from ..runtime import checks
from ..runtime._select import top_ids
from ..runtime.arrays import Floats
from ..runtime.memory import require_memory
from ..runtime.threads import run_blocks
from ._kernel import Kernel, MatrixKernel


class Option(NamedTuple):
    default: Any
    check: Callable[[str, Any], Any]


def smoothing(default: float) -> Option:
    allowed = "between 0 and 1, both excluded"
    return Option(
        default, lambda name, x: checks.real_number(name, x, allowed, lambda d: 0 < d < 1)
    )


class Measure(ABC):
    """A similarity between the x's of a view. `options` holds a value for each of `OPTIONS`."""

    OPTIONS: ClassVar[dict[str, Option]] = {}
    SURPRISE_RULES: ClassVar[bool] = False
    USES_BASELINES: ClassVar[bool] = False

    def __init__(self, oriented: OrientedRatings, options: dict[str, Any], name: str = "") -> None:
        self.oriented, self.options, self.name = oriented, options, name

    @abstractmethod
    def _kernel(self, queries: CSR) -> Kernel:
        """Compares those lists of ratings with `view.x`, whose statistics they leave alone."""

    @cached_property
    def kernel(self) -> Kernel:
        kernel = self._kernel(self.oriented.x)
        kernel.surprise_rules = self.SURPRISE_RULES
        return kernel

    def kernel_for(self, queries: CSR) -> Kernel:
        """For `view.x`, or for the histories of new users."""
        if queries is self.oriented.x:
            return self.kernel
        kernel = self._kernel(queries)
        kernel.surprise_rules = self.kernel.surprise_rules
        kernel.set_selves(np.full(queries.n_rows, -1, np.int32))
        return kernel

    def matrix(self, n_threads: int | None) -> Floats:
        n, kernel = self.oriented.x.n_rows, self.kernel
        require_memory(
            8 * n * n,
            f"The {n:,} x {n:,} similarity matrix",
            "Fitting, predicting and get_neighbors work without it.",
        )
        rows = np.empty((n, n))
        run_blocks(lambda start, stop: kernel.write_rows(rows[start:stop], start), n, n_threads)
        return rows

    def nearest(self, query: int, k: int) -> tuple[list[int], list[float]]:
        """The k most similar others and their similarities, zero and negative ones included."""
        rows = np.empty((1, self.oriented.x.n_rows))
        self.kernel.write_rows(rows, query)
        row = rows[0]
        row[query] = -np.inf
        ids = top_ids(row, min(k, len(row)), rounded=not self.kernel.surprise_rules)
        return ids, row[ids].tolist()


class GivenMatrix(Measure):
    """A matrix in place of a measure, ranked by that measure's rules."""

    def __init__(self, matrix: Floats, replaced: Measure) -> None:
        super().__init__(replaced.oriented, {}, "sim")
        self.kernel = MatrixKernel(matrix)
        self.kernel.surprise_rules = replaced.SURPRISE_RULES

    def _kernel(self, queries: CSR) -> Kernel:
        raise ValueError("The assigned or edited .sim has no row for a new user.")
