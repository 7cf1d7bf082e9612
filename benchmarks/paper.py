"""The experiments of Zhao et al. (2022, section 4.4), and ours on thinned training sets.

It draws the figures and prints their numbers. Name data sets to run only those.
"""

import sys
from math import nan

from matplotlib import colormaps, cycler, rc_context
from matplotlib.figure import Figure
from surprise import BaselineOnly

from surprise_isp import ISP, RPA, KFold, KNNWithMeans, Thinned, plot_sweep, sweep

from . import datasets
from .harness import FIGURES, print_table

KS = range(10, 101, 10)
SHARES = (100, 50, 20, 10, 5)
THINNING_KS, DRAWN_K = (10, 40, 100), 40
# One fold of ML-1M has twice the test ratings of all five of ML-100K.
THINNING_FOLDS = {"ml-100k": 5, "ml-1m": 1}
METRICS = ("mae", "rmse", "f1", "mae_successful", "rmse_successful", "rsp", "rpp")


def rival(name, user_based=False):
    options = {"name": name, "user_based": user_based}
    return KNNWithMeans(sim_options=options, neighborhood="global", verbose=False)


ABLATION = {
    "Case 1: no alpha": ISP(sim_options={"alpha": False}, substitute=None),
    "Case 2: alpha": ISP(substitute=None),
    "Case 3: ISP": ISP(),
}
COMPARISON = {
    "ISP": ISP(),
    **{name.upper(): rival(name) for name in ("spcc", "jmsd", "nhsm", "rjmsd", "os")},
    **{name.upper(): rival(name, user_based=True) for name in ("bcf", "klcf")},
    "Lee": rival("z_kl", user_based=True),
    "alpha-CF (our reconstruction)": rival("alpha_divergence"),
    "RPA": RPA(sim_options={"user_based": False}),
}
THINNING = COMPARISON | {
    # The default strategy asks for more co-ratings than thin data has.
    "RPA, strategy CS": RPA(sim_options={"user_based": False}, strategy="CS"),
    # The level that neighbours must beat to be of any use.
    "Biases only": BaselineOnly(verbose=False),
}


def style():
    """The default ten colours would repeat."""
    colours = [*colormaps["tab10"].colors, "black", "navy", "gold"]
    return rc_context({"axes.prop_cycle": cycler(color=colours)})


def cells(summary):
    return [summary["algorithm"], summary["k"], *(f"{summary[name]:.4f}" for name in METRICS)]


def against_k(experiment, algos, name):
    results = sweep(algos, datasets.load(name), KS, KFold(5, random_state=0), progress=True)
    title = f"{name.upper()}: {experiment}, means over five folds"
    plot_sweep(results, FIGURES / f"{experiment}-{name}.png", METRICS, title)
    print_table(title, ["Algorithm", "k", *METRICS], map(cells, results.summary()))


def thinned(name, share):
    cv = Thinned(datasets.FirstFolds(THINNING_FOLDS[name]), share / 100)
    return sweep(THINNING, datasets.load(name), THINNING_KS, cv, progress=True).summary()


def draw_thinning(by_share, name):
    figure = Figure(figsize=(13, 4.4), layout="constrained")
    titles = {"rmse": "RMSE", "rmse_successful": "RMSE, successes only", "rsp": "RSP"}
    for panel, (metric, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        for algorithm, marker in zip(THINNING, "osv^D<>PX*h+x", strict=True):
            values = [
                summary[metric] if summary["rsp"] > 0.01 or metric != "rmse_successful" else nan
                for summaries in by_share.values()
                for summary in summaries
                if summary["algorithm"] == algorithm and summary["k"] in (DRAWN_K, None)
            ]
            width = 3 if algorithm == "ISP" else 1.2
            panel.plot(SHARES, values, marker=marker, markersize=4, lw=width, label=algorithm)
        panel.set(xscale="log", xlabel="Share of the training ratings kept", title=title)
        panel.set_xticks(SHARES, [f"{share}%" for share in SHARES])
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(f"{name.upper()}: thinning at k = {DRAWN_K}, {THINNING_FOLDS[name]} of 5 folds")
    figure.savefig(FIGURES / f"thinning-{name}.png", dpi=100)


def thinning(name):
    by_share = {share: thinned(name, share) for share in SHARES}
    with style():
        draw_thinning(by_share, name)
    rows = ([f"{share}%", *cells(each)] for share in SHARES for each in by_share[share])
    print_table(f"{name.upper()}: thinning", ["Kept", "Algorithm", "k", *METRICS], rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or THINNING_FOLDS:
        against_k("ablation", ABLATION, name)
        against_k("comparison", COMPARISON, name)
        thinning(name)
