from ..runtime.arrays import Flags, Floats, Ids
from .interactions import Interactions

class WalkScratch:
    def __init__(self, n_items: int) -> None: ...

class CoRaters:
    def __init__(self, data: Interactions) -> None: ...
    def write_similar(
        self, items: Ids, allowed: Flags, found: Ids, similarities: Floats, scratch: WalkScratch
    ) -> None: ...
