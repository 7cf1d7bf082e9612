from ...data._csr import CSR
from ...runtime.arrays import Floats
from .._kernel import Groups, Kernel

def centred(csr: CSR, row_offsets: Floats, column_offsets: Floats, noise: float) -> CSR: ...

class CoRatingKernel(Kernel):
    def __init__(
        self,
        queries: CSR,
        y_ratings: CSR,
        targets: Groups,
        sizes: Floats,
        factors: Floats,
        formula: int,
    ) -> None: ...
