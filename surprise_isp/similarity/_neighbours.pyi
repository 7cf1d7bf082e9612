from ..runtime._cache import Cache
from ._kernel import Kernel

class Neighbours:
    kernel: Kernel
    def __init__(self, kernel: Kernel, k: int, negatives: bool, cache: Cache) -> None: ...
    def for_batch(self) -> Neighbours: ...
