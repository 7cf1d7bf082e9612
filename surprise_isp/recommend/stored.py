"""Learned lists to and from the arrays of a model file."""

from collections.abc import Mapping

import numpy as np

from ..persistence.stored_ratings import checked_array
from ..runtime.arrays import Arrays
from .dense import LARGEST_HEAD, DenseWeights
from .models import LearnedLists
from .picker import Settings

_PREFIXES = {False: "lists", True: "timed_lists"}


def pack_lists(learned: Mapping[bool, LearnedLists]) -> Arrays:
    arrays: Arrays = {}
    for timed, each in learned.items():
        numbers = [each.picks.step, each.tastes.step, each.trend_half_life, *each.settings]
        parts = each.head, each.picks.steps, each.tastes.steps, np.array(numbers)
        arrays |= dict(zip(_names(timed), parts, strict=True))
    return arrays


def unpack_lists(arrays: Arrays, n_items: int) -> dict[bool, LearnedLists]:
    stored = (timed for timed in _PREFIXES if _names(timed)[0] in arrays)
    return {timed: _unpack(arrays, _names(timed), n_items) for timed in stored}


def _names(timed: bool) -> list[str]:
    return [f"{_PREFIXES[timed]}_{part}" for part in ("head", "picks", "tastes", "numbers")]


def _unpack(arrays: Arrays, names: list[str], n_items: int) -> LearnedLists:
    n = min(arrays[names[0]].size, LARGEST_HEAD)
    head = checked_array(arrays, names[0], "int32", n)
    if len(np.unique(head[(head >= 0) & (head < n_items)])) < n:
        raise ValueError(f"{names[0]} must hold distinct items")
    picks, tastes = (checked_array(arrays, name, "int16", n, n) for name in names[1:3])
    numbers = checked_array(arrays, names[3], "float64", 3 + len(Settings._fields)).tolist()
    pick_step, taste_step, half_life, *values = numbers
    settings = Settings(*values)
    sizes = pick_step, taste_step, settings.fame_discount, settings.trend
    weights = settings.link_weight, settings.popularity, settings.absent_popularity
    decay = settings.half_life, settings.old_weight
    in_range = all(abs(x) <= 2 for x in sizes) and all(0 < x < 1e3 for x in (*weights, *decay))
    if not (in_range and half_life > 0):
        raise ValueError(f"{names[3]} is out of range")
    both = DenseWeights(picks, pick_step), DenseWeights(tastes, taste_step)
    return LearnedLists(head, *both, settings, half_life)
