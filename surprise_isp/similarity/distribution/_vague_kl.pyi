from ...data._csr import CSR
from ...runtime.arrays import Floats, Positions
from .._kernel import Groups, Kernel

def count_likes(csr: CSR, column_means: Floats, margin: float) -> Positions: ...
def vague_table(shares: Floats, counts: Positions, delta: float) -> Floats: ...

class VagueKernel(Kernel):
    alpha: bool
    def __init__(
        self,
        queries: tuple[Groups, Floats, Floats],
        targets: tuple[Groups, Floats, Floats],
        alpha: bool,
        delta: float,
    ) -> None: ...
