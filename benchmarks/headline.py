"""The README's figure: error against time on the first fold of ML-1M, beside the peers."""

from functools import partial
from time import perf_counter

import numpy as np
import surprise

import surprise_isp

from . import accuracy, lenskit_peer
from .datasets import surprise_folds
from .harness import FIGURES, print_table
from .speed import knn

# A run shorter than this is repeated, and the median counts.
QUICK_SECONDS = 20


def timed(estimate, trainset, testset):
    began = perf_counter()
    estimates = estimate(trainset, testset)
    return perf_counter() - began, estimates


def fit_and_test(make):
    def run(trainset, testset):
        seconds, predictions = timed(
            lambda *fold: make().fit(fold[0]).test(fold[1]), trainset, testset
        )
        return seconds, [prediction.est for prediction in predictions]

    return run


def lenskit(trainset, testset):
    found = lenskit_peer.run("predict", lenskit_peer.as_arrays(trainset, testset))
    return found["fit"] + found["predict"], found["estimates"]


RUNS = {
    "surprise_isp": {
        "ISP": fit_and_test(surprise_isp.ISP),
        "KNNBasic": fit_and_test(knn(surprise_isp, "KNNBasic", False)),
        "KNNBaseline": fit_and_test(knn(surprise_isp, "KNNBaseline", False, "pearson_baseline")),
        "ISPPlus": fit_and_test(surprise_isp.ISPPlus),
    },
    "Surprise": {
        "KNNBasic": fit_and_test(knn(surprise, "KNNBasic", False)),
        **{name: fit_and_test(make) for name, make in accuracy.SURPRISE.items()},
    },
    "Others": {"LensKit's item kNN": lenskit, "myFM": partial(timed, accuracy.bayesian_fm)},
}


def measure(run, trainset, testset):
    seconds, estimates = run(trainset, testset)
    if seconds < QUICK_SECONDS:
        seconds = float(np.median([seconds, *(run(trainset, testset)[0] for _ in range(2))]))
    errors = np.clip(estimates, *trainset.rating_scale) - [row[2] for row in testset]
    return seconds, float(np.sqrt(np.mean(errors**2)))


def draw(points):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for (library, named), marker in zip(points.items(), "osD", strict=True):
        axes.scatter(*zip(*named.values(), strict=True), marker=marker, label=library, zorder=2)
        for name, point in named.items():
            axes.annotate(name, point, (6, -3), textcoords="offset points", fontsize=9)
    axes.set(xscale="log", xlabel="Seconds to fit and test a fold of MovieLens 1M", ylabel="RMSE")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.12, y=0.1)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left", title="Lower left is better", title_fontsize=9, fontsize=9)
    figure.savefig(FIGURES / "headline.png", dpi=110)


if __name__ == "__main__":
    [fold] = surprise_folds("ml-1m", 1)
    points = {
        library: {name: measure(run, *fold) for name, run in runs.items()}
        for library, runs in RUNS.items()
    }
    rows = (
        [library, name, seconds, f"{rmse:.4f}"]
        for library, named in points.items()
        for name, (seconds, rmse) in named.items()
    )
    print_table("The first fold of ML-1M", ["Library", "Model", "Seconds", "RMSE"], rows)
    draw(points)
