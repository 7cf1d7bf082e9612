from ..runtime._cache import CacheBudget
from ._kernel import Kernel

class Neighbours:
    kernel: Kernel
    def __init__(self, kernel: Kernel, k: int, negatives: bool, cache: CacheBudget) -> None: ...
    def for_batch(self) -> Neighbours: ...
