from ...runtime.arrays import Floats
from .._kernel import Kernel

class BcfKernel(Kernel):
    def __init__(
        self, arguments: tuple[object, ...], query_profiles: Floats, target_profiles: Floats
    ) -> None: ...
