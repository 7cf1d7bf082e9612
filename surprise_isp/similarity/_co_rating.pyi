from ..data._lists import Lists
from ..runtime.arrays import Floats
from ._kernel import Groups, Kernel

def centred(lists: Lists, row_offsets: Floats, column_offsets: Floats, noise: float) -> Lists: ...

class CoRatingKernel(Kernel):
    def __init__(
        self,
        queries: Lists,
        y_lists: Lists,
        targets: Groups,
        sizes: Floats,
        factors: Floats,
        formula: int,
    ) -> None: ...
