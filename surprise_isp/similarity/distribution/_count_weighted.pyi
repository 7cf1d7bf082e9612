from typing import Any

from ...runtime.arrays import Floats
from .._kernel import Groups, Kernel
from ..co_rating._sums import CountKernel

class Weights:
    def __init__(self, groups: Groups, counts: Floats, values: Floats) -> None: ...

class WeightsKernel(Kernel):
    def __init__(self, queries: Weights, targets: Weights) -> None: ...

class WeightedKLKernel(WeightsKernel): ...
class AlphaKernel(WeightsKernel): ...

class JaccardWeightedKernel(CountKernel):
    def __init__(self, arguments: tuple[Any, ...], inner: Kernel) -> None: ...
