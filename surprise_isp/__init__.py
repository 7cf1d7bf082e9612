"""Fast neighbourhood recommenders for sparse ratings, as a scikit-surprise plugin."""

from . import metrics
from .algorithms.base import NotFittedError
from .algorithms.isp import ISP, ISPZ
from .algorithms.knn import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
from .algorithms.plus import ISPPlus
from .data.folds import KFold
from .data.synthetic import make_ratings
from .evaluation.comparison import compare, sweep
from .evaluation.results import Comparison
from .loading.ratings import load_ratings

__version__ = "0.1.0"

__all__ = [
    "ISP",
    "ISPZ",
    "Comparison",
    "ISPPlus",
    "KFold",
    "KNNBaseline",
    "KNNBasic",
    "KNNWithMeans",
    "KNNWithZScore",
    "NotFittedError",
    "compare",
    "load_ratings",
    "make_ratings",
    "metrics",
    "sweep",
]
