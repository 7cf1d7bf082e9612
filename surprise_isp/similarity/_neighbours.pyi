from collections.abc import Iterator

from ..runtime._cache import CacheBudget
from ..runtime.arrays import Floats, Ids, Positions
from ._kernel import Kernel

class Neighbours:
    kernel: Kernel
    def __init__(
        self,
        kernel: Kernel,
        k: int,
        negatives: bool,
        cache: CacheBudget,
        allowed: Ids | None = None,
    ) -> None: ...
    def can_keep(self, queries: Ids) -> bool: ...
    def parts(self, queries: Ids) -> Iterator[tuple[Positions, Neighbours]]: ...
    def write_lists(self, queries: Ids, ids: Ids, sims: Floats) -> None: ...
