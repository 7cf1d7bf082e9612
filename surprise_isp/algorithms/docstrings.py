"""Lets `help` show the arguments that a class inherits."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def with_arguments_of(base: type) -> Callable[[_Class], _Class]:
    """Appends the "Args:" section of the base's docstring."""

    def document(kind: _Class) -> _Class:
        _, heading, arguments = cleandoc(base.__doc__ or "").partition("\n\nArgs:")
        kind.__doc__ = cleandoc(kind.__doc__ or "") + heading + arguments
        return kind

    return document
