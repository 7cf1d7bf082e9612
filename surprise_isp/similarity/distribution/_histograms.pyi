from ...data._csr import CSR
from ...runtime.arrays import Floats, Ids
from .._kernel import Groups

def z_bins(
    csr: CSR, column_means: Floats, column_stds: Floats, bin_width: float, n_outer: int
) -> Ids: ...
def distinct_histograms(csr: CSR, bins: Ids, n_bins: int) -> tuple[Groups, CSR]: ...

class Histograms:
    groups: Groups
    shares: CSR
    delta: float
    def __init__(self, groups: Groups, shares: CSR, delta: float) -> None: ...
    def as_targets(self) -> Histograms: ...
