"""Our algorithms by name."""

from ..persistence.model_file import read_model
from ..runtime.files import StrPath
from .isp import ISP, ISPZ
from .knn import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
from .plus import ISPPlus
from .popular import MostPopular, Trending
from .recommender import Recommender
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


def load(path: StrPath) -> Recommender:
    """Opens a file from `save`. No code in it is run; a bad file raises `ModelFileError`."""
    return read_model(path, lambda stored: ALGORITHMS[stored.algorithm].from_stored(stored))
