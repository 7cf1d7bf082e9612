from ..runtime._cache import CacheBudget
from ..runtime.arrays import Floats, Ids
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
    def for_batch(self) -> Neighbours: ...
    def write_lists(self, queries: Ids, ids: Ids, sims: Floats) -> None: ...
