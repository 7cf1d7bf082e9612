from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

_T = TypeVar("_T")

class CacheBudget:
    limit: int
    used: int
    def __init__(self, limit: int) -> None: ...

class ScratchPool(Generic[_T]):
    def borrow(self, make: Callable[[], _T]) -> AbstractContextManager[_T]: ...
