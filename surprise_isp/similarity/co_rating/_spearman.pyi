from typing import Any

from ._sums import CountKernel

class SpearmanKernel(CountKernel):
    def __init__(self, arguments: tuple[Any, ...]) -> None: ...
