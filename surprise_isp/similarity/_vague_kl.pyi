from ..data._lists import Lists
from ..runtime.arrays import Floats, Offsets
from ._kernel import Groups, Kernel

def count_likes(lists: Lists, column_means: Floats, margin: float) -> Offsets: ...
def vague_table(shares: Floats, counts: Offsets, delta: float) -> Floats: ...

class VagueKernel(Kernel):
    alpha: bool
    def __init__(
        self,
        queries: tuple[Groups, Floats, Floats],
        targets: tuple[Groups, Floats, Floats],
        alpha: bool,
        delta: float,
    ) -> None: ...
