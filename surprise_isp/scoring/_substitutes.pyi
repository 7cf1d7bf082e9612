from ..data._lists import Lists
from ..runtime._cache import Cache
from ..similarity._kernel import Groups, Kernel

class Raters:
    def __init__(self, x_lists: Lists, y_lists: Lists, groups: Groups) -> None: ...

class Substitutes:
    kernel: Kernel

def substitutes_for(kernel: Kernel, raters: Raters, cache: Cache) -> Substitutes: ...
