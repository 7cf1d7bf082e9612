"""The experiments of Zhao et al. (2022, section 4.4): figures, and the numbers behind them."""

from surprise_isp import ISP, KFold, KNNWithMeans, plot_sweep, sweep

from . import datasets
from .harness import FIGURES, print_table

KS = range(10, 101, 10)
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
}


def table_rows(results):
    for summary in results.summary():
        yield [summary["algorithm"], summary["k"], *(f"{summary[name]:.4f}" for name in METRICS)]


if __name__ == "__main__":
    for name in ("ml-100k", "ml-1m"):
        for experiment, algos in (("ablation", ABLATION), ("comparison", COMPARISON)):
            results = sweep(algos, datasets.load(name), KS, KFold(5, random_state=0), progress=True)
            title = f"{name.upper()}: {experiment}, means over five folds"
            plot_sweep(results, FIGURES / f"{experiment}-{name}.png", METRICS, title)
            print_table(title, ["Algorithm", "k", *METRICS], table_rows(results))
