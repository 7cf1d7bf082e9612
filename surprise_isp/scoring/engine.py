"""What an algorithm needs from its prediction rule."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..data._lists import order_by
from ..runtime.arrays import Ids
from ..runtime.memory import require_memory
from ..runtime.threads import run_blocks
from ._scorer import RESULT, Scorer

# One row per pair and one column per k, with the fields of `RESULT`.
Results = NDArray[Any]
# The same fields for a single pair.
Result = tuple[float, float, int, int]


class Engine(Protocol):
    """Scores inner ids, where -1 stands for an unknown one."""

    def score(
        self, users: Ids, items: Ids, n_threads: int | None, keep_rows: bool = False
    ) -> Results: ...

    def score_one(self, user: int, item: int) -> Result: ...


def score_pairs(
    scorer: Scorer, x: Ids, y: Ids, n_ks: int, n_threads: int | None, keep_rows: bool
) -> Results:
    """Scores a batch, in the order that lets the kernel compute each row once.

    A large batch is usually the only one, so it keeps no rows unless asked to.
    """
    require_memory((n_ks * RESULT.itemsize + 16) * len(x), f"Scoring {len(x):,} pairs")
    results = np.empty((len(x), n_ks), RESULT)
    keys, n_keys = scorer.sort_keys(x, y)
    unknown = (x | y) < 0
    keys[unknown] = n_keys
    if 16 * len(x) > n_keys:
        order, runs = order_by(keys, n_keys + 1)
        bulk = len(x) > 1024 and 4 * int(np.count_nonzero(runs[1:] > runs[:-1])) > n_keys
    else:
        # Counting every key would cost a small batch more than sorting it does.
        order, bulk = keys.argsort(kind="stable"), False
    n_known = len(x) - int(np.count_nonzero(unknown))
    if n_known < len(x):
        scorer.score_unknown(x, y, order[n_known:], results)

    def work(start: int, stop: int) -> None:
        scorer.score(x, y, order[start:stop], results, bulk, keep_rows or not bulk)

    run_blocks(work, n_known, n_threads)
    return results
