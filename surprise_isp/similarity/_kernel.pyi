from ..runtime._cache import CacheBudget
from ..runtime.arrays import Floats, Ids

class Groups:
    of: Ids
    ranks: Ids
    firsts: Ids
    count: int
    n_members: int
    def __init__(self, of: Ids, count: int) -> None: ...
    @staticmethod
    def singletons(count: int) -> Groups: ...

class Kernel:
    queries: Groups
    targets: Groups
    surprise_rules: bool
    def set_selves(self, selves: Ids) -> None: ...
    def write_rows(self, out: Floats, first_query: int) -> None: ...

class MatrixKernel(Kernel):
    def __init__(self, matrix: Floats) -> None: ...

class RowCache:
    kernel: Kernel
    def __init__(self, kernel: Kernel, cache: CacheBudget) -> None: ...

class CachedKernel(Kernel):
    def __init__(self, rows: RowCache) -> None: ...
