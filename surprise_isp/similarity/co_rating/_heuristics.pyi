from ...runtime.arrays import Floats
from .._kernel import Kernel

class TermKernel(Kernel):
    def __init__(
        self,
        arguments: tuple[object, ...],
        distinct: Floats,
        y_means: Floats,
        moments: tuple[Floats, Floats],
        scale: tuple[float, float],
    ) -> None: ...

class PipKernel(TermKernel): ...
class NhsmKernel(TermKernel): ...
class OsKernel(TermKernel): ...
