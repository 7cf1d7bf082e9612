from collections.abc import Sequence

from .._kernel import Kernel
from ..co_rating._traversal import CoRatingKernel
from .function import Caller

class FunctionKernel(Kernel):
    def __init__(
        self,
        caller: Caller,
        shape: tuple[int, int],
        parts: Sequence[CoRatingKernel],
        columns: dict[str, tuple[int, int]],
        min_support: float,
    ) -> None: ...
