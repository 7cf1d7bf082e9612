"""Attributes that are built on first use, once, however many threads ask."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .forking import at_fork

_T = TypeVar("_T")

# A lock for each attribute that is being built. A forked child has none of the threads that hold
# them, so it starts afresh. `functools.cached_property` would hang there before Python 3.12.
_building: dict[tuple[int, Any], threading.RLock] = {}
at_fork(after_in_child=_building.clear)


def built_once(values: dict[Any, Any], name: Any, build: Callable[[], _T]) -> _T:
    """`values[name]`, which the first thread to ask builds while the others wait."""
    if name not in values:
        key = id(values), name
        with _building.setdefault(key, threading.RLock()):
            try:
                if name not in values:
                    values[name] = build()
            finally:
                _building.pop(key, None)
    value: _T = values[name]
    return value


class lazy(Generic[_T]):
    def __init__(self, build: Callable[[Any], _T]) -> None:
        self._build, self._name, self.__doc__ = build, build.__name__, build.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        return built_once(vars(instance), self._name, lambda: self._build(instance))


def without_lazy(instance: object) -> dict[str, Any]:
    """The attributes that cannot be built again, for pickling."""
    return {
        name: value
        for name, value in list(vars(instance).items())
        if not isinstance(getattr(type(instance), name, None), lazy)
    }
