"""Our algorithms by name."""

from ..persistence.model_file import read_model
from ..persistence.pickles import pickle_by_name
from ..runtime.files import StrPath
from .base import Recommender
from .isp import ISP, ISPZ
from .knn import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
from .plus import ISPPlus
from .popular import MostPopular, Trending
from .rpa import RPA

ALGORITHMS: dict[str, type[Recommender]] = {
    algorithm.__name__: algorithm
    for algorithm in (
        ISP,
        ISPZ,
        ISPPlus,
        RPA,
        KNNBasic,
        KNNWithMeans,
        KNNWithZScore,
        KNNBaseline,
        MostPopular,
        Trending,
    )
}
for _name, _algorithm in ALGORITHMS.items():
    pickle_by_name(_name, _algorithm)


def load(path: StrPath) -> Recommender:
    """Opens a file from `save`. No code in it is run; a bad file raises `ModelFileError`."""
    return read_model(path, lambda stored: ALGORITHMS[stored.algorithm].from_stored(stored))
