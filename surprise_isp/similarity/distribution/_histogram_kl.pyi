from .._kernel import Kernel
from ._histograms import Histograms

class HistogramKernel(Kernel):
    def __init__(self, queries: Histograms, targets: Histograms) -> None: ...
