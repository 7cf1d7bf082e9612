from typing import Any

from .._kernel import RowCache
from ._sums import CountKernel

class MinOverlapKernel(CountKernel):
    def __init__(self, arguments: tuple[Any, ...], rows: RowCache) -> None: ...
