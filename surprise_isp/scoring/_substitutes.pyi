from ..data._csr import CSR
from ..runtime._cache import CacheBudget
from ..similarity._kernel import Kernel

class GroupedRaters:
    def __init__(self, x_ratings: CSR, y_ratings: CSR, kernel: Kernel) -> None: ...

class SubstituteSearch:
    kernel: Kernel

def substitutes_for(
    kernel: Kernel, raters: GroupedRaters, cache: CacheBudget
) -> SubstituteSearch: ...
