"""A blend to and from the arrays of a model file."""

import numpy as np

from ..persistence.stored_ratings import checked_array
from ..runtime.arrays import Arrays
from ._factors import WIDTH
from .estimates import Blend
from .factors import Factors
from .learning import WEIGHTS_SHAPE
from .terms import POOL_TERMS


def pack_blend(blend: Blend) -> Arrays:
    factors = blend.factors
    return {
        "blend_weights": blend.weights,
        "blend_typical": blend.typical,
        "factor_items": factors.items,
        "factor_traits": factors.traits,
        "factor_by_count": factors.by_count,
        "factor_penalties": factors.penalties,
        "factor_noise": np.array([factors.noise]),
    }


def unpack_blend(arrays: Arrays, n_items: int) -> Blend:
    weights = checked_array(arrays, "blend_weights", "float64", *WEIGHTS_SHAPE)
    typical = checked_array(arrays, "blend_typical", "float64", len(POOL_TERMS))
    items = checked_array(arrays, "factor_items", "float32", n_items, 2 * WIDTH)
    traits = checked_array(arrays, "factor_traits", "float32", n_items, WIDTH)
    by_count = checked_array(arrays, "factor_by_count", "float32", 2, WIDTH)
    penalties = checked_array(arrays, "factor_penalties", "float64", 2, WIDTH)
    noise = checked_array(arrays, "factor_noise", "float64", 1)
    bounded = all(np.abs(each).max() < 1e6 for each in (weights, items, traits, by_count))
    positive = all(1e-50 < each.min() <= each.max() < 1e50 for each in (typical, penalties, noise))
    if not (bounded and positive and items[:, WIDTH:].min() >= 0):
        raise ValueError("what ISPPlus learned is out of range")
    return Blend(weights, typical, Factors(items, traits, by_count, penalties, float(noise[0])))
