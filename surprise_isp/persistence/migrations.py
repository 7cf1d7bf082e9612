"""Brings the contents of an older model file up to the present format, a version at a time."""

from collections.abc import Callable
from typing import Any

from ..runtime.arrays import Arrays

Contents = tuple[dict[str, Any], Arrays]


def _from_version_1(settings: dict[str, Any], arrays: Arrays) -> Contents:
    """Its blend belongs to an ISPPlus that is gone, so it is left to be learned again."""
    kept = {name: array for name, array in arrays.items() if not name.startswith("blend_")}
    return settings | {"clipping_scale": settings["rating_scale"]}, kept


_STEPS: dict[int, Callable[[dict[str, Any], Arrays], Contents]] = {1: _from_version_1}
FORMAT_VERSION = len(_STEPS) + 1


def migrated(version: int, settings: dict[str, Any], arrays: Arrays) -> Contents:
    for older in range(version, FORMAT_VERSION):
        settings, arrays = _STEPS[older](settings, arrays)
    return settings, arrays
