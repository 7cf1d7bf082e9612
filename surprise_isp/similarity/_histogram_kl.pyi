from ._histograms import Histograms
from ._kernel import Kernel

class HistogramKernel(Kernel):
    def __init__(self, queries: Histograms, targets: Histograms) -> None: ...
