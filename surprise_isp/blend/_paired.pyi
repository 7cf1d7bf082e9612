from ..data._csr import CSR
from ..runtime.arrays import Positions
from ..similarity._kernel import Groups, Kernel

class PairedKernel(Kernel):
    def __init__(self, queries: CSR, y_ratings: CSR, targets: Groups, sizes: Positions) -> None: ...
