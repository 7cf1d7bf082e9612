from ..data._csr import CSR
from ..runtime.arrays import Floats
from ._kernel import Kernel

class BcfKernel(Kernel):
    def __init__(
        self, arguments: tuple[object, ...], query_profiles: Floats, target_profiles: Floats
    ) -> None: ...

class KlcfKernel(Kernel):
    def __init__(
        self,
        arguments: tuple[object, ...],
        targets: CSR,
        between_y: Kernel,
        levels: Floats,
        y_means: Floats,
        moments: tuple[Floats, Floats],
        middle: float,
    ) -> None: ...
