"""Saves and loads fitted models.

A file holds the ratings and the settings. Loading fits again from those arrays, which is quick,
except that what a class learns at some cost is stored as well.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from ..data.trainset import ArrayTrainset
from ..persistence.archive import ModelFileError, read_archive, write_archive
from ..persistence.stored_ratings import pack_ratings, unpack_ratings
from ..runtime.files import StrPath
from .base import Predictor

_Algo = TypeVar("_Algo", bound=Predictor)


def save_model(algo: Predictor, path: StrPath) -> None:
    model = algo._model
    try:
        if not type(algo).__module__.startswith(f"{__package__}.") or algo._predicts_its_own_way():
            raise ValueError("it is a subclass or has methods of its own, and code is not stored")
        if model.has_own_matrix():
            raise ValueError("its .sim was assigned or edited")
        options, learned = algo._stored_state()
        settings, arrays = pack_ratings(replace(model.ratings, scale=algo.trainset.rating_scale))
    except ValueError as error:
        raise ValueError(
            f"Cannot save this {type(algo).__name__}: {error}. surprise.dump.dump can pickle it."
        ) from error
    settings = {"algorithm": type(algo).__name__, "options": options, **settings}
    write_archive(path, settings, arrays | learned)


def load_model(path: StrPath, classes: Mapping[str, type[_Algo]]) -> _Algo:
    settings, arrays = read_archive(path)
    try:
        algo = classes[settings["algorithm"]](**settings["options"])
        algo._restore(ArrayTrainset(unpack_ratings(settings, arrays)), arrays)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path} is not a valid model file: {problem}") from error
    return algo
