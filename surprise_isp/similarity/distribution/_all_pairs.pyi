from ...data._csr import CSR
from ...runtime.arrays import Floats
from .._kernel import Kernel
from ._histograms import Histograms

class BcfKernel(Kernel):
    def __init__(
        self, arguments: tuple[object, ...], query_profiles: Floats, target_profiles: Floats
    ) -> None: ...

class KlcfKernel(Kernel):
    def __init__(
        self,
        arguments: tuple[object, ...],
        cells: CSR,
        between_y: Histograms,
        levels: Floats,
        y_means: Floats,
        moments: tuple[Floats, Floats],
        middle: float,
    ) -> None: ...
