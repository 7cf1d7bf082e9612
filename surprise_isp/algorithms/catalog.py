"""Our algorithms by name."""

from ..runtime.files import StrPath
from .isp import ISP, ISPZ
from .knn import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
from .model_file import load_model
from .plus import ISPPlus
from .recommender import Recommender

ALGORITHMS: dict[str, type[Recommender]] = {
    algorithm.__name__: algorithm
    for algorithm in (ISP, ISPZ, ISPPlus, KNNBasic, KNNWithMeans, KNNWithZScore, KNNBaseline)
}


def load(path: StrPath) -> Recommender:
    """Opens a file from `save`. No code in it is run; a bad file raises `ModelFileError`."""
    return load_model(path, ALGORITHMS)
