"""RMSE of our algorithms and their peers on five seeded folds, and against sparsity.

The peers take about an hour, so each result is kept in benchmarks/results/accuracy. Name
algorithms to run those again; delete the folder to run everything again. With the argument
90/10, it gives only ISPPlus's RMSE at that split.
"""

import sys
from functools import partial
from statistics import mean

import numpy as np
import surprise
from surprise.model_selection import ShuffleSplit

import surprise_isp
from surprise_isp.evaluation.trial import require_room

from . import datasets, lenskit_peer
from .harness import FIGURES, RESULTS, print_table

SHARES = (100, 50, 20, 10)
SETS = [(name, 100) for name in datasets.PATHS] + [("ml-100k", share) for share in SHARES[1:]]


def folds(name, share):
    return surprise_isp.Thinned(5, share / 100).split(datasets.load(name))


def with_surprise_api(make, trainset, testset):
    algo = make()
    require_room(algo, trainset)
    return [prediction.est for prediction in algo.fit(trainset).test(testset)]


def lenskit(trainset, testset):
    return lenskit_peer.run("predict", lenskit_peer.as_arrays(trainset, testset))["estimates"]


def bayesian_fm(trainset, testset):
    """myFM at rank 10, with each side's id and rated set as features; 200 Gibbs sweeps."""
    import myfm
    from scipy import sparse

    fold = lenskit_peer.as_arrays(trainset, testset)
    n_users, n_items = trainset.n_users + 1, trainset.n_items + 1
    ones = np.ones(len(fold["ratings"]))
    rated = sparse.csr_matrix((ones, (fold["users"], fold["items"])), (n_users, n_items))
    sides = []
    for sets in (rated, rated.T.tocsr()):
        norms = np.sqrt(np.diff(sets.indptr).clip(1))[:, None]
        sides.append(sparse.hstack([sparse.eye(len(norms)), sets.multiply(1 / norms)], "csr"))

    def blocks(*names):
        return [myfm.RelationBlock(fold[n], side) for n, side in zip(names, sides, strict=True)]

    model = myfm.MyFMRegressor(rank=10, random_seed=0).fit(
        None,
        fold["ratings"],
        X_rel=blocks("users", "items"),
        group_shapes=[n_users, n_items, n_items, n_users],
        n_iter=200,
        n_kept_samples=100,
    )
    return model.predict(None, blocks("test_users", "test_items"))


_ITEM_BASELINE = {"name": "pearson_baseline", "user_based": False}
SURPRISE = {
    "BaselineOnly": partial(surprise.BaselineOnly, verbose=False),
    "SVD": partial(surprise.SVD, random_state=0),
    "SVDpp": partial(surprise.SVDpp, random_state=0, cache_ratings=True),
    "KNNBaseline": partial(surprise.KNNBaseline, sim_options=_ITEM_BASELINE, verbose=False),
}
OURS = {name: getattr(surprise_isp, name) for name in ("ISP", "ISPZ", "ISPPlus")}
ALGORITHMS = {name: partial(with_surprise_api, make) for name, make in (OURS | SURPRISE).items()}
ALGORITHMS |= {"LensKit": lenskit, "myFM": bayesian_fm}
# Gibbs sampling over their rated sets takes too long.
LEFT_OUT = {("myFM", "epinions"), ("myFM", "jester")}


def rmse(algorithm, name, share, again=False):
    """NaN if the algorithm does not fit in memory, or is left out."""
    if (algorithm, name) in LEFT_OUT:
        return np.nan
    path = RESULTS / "accuracy" / f"{algorithm}-{name}-{share}"
    if again or not path.exists():
        errors = []
        try:
            for trainset, testset in folds(name, share):
                estimates = np.clip(
                    ALGORITHMS[algorithm](trainset, testset), *trainset.rating_scale
                )
                errors.append(np.sqrt(np.mean((estimates - [row[2] for row in testset]) ** 2)))
        except MemoryError:
            errors = [np.nan]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(mean(map(float, errors))))
    return float(path.read_text())


def rows(again):
    for name, share in SETS:
        found = {each: rmse(each, name, share, each in again) for each in ALGORITHMS}
        best = np.nanmin([found[each] for each in SURPRISE])
        cells = [None if np.isnan(value) else f"{value:.4f}" for value in found.values()]
        label = name if share == 100 else f"{name}, {share}%"
        yield [label, *cells, f"{found['ISPPlus'] / best:.3f}"]


def rmse_at_90_10():
    """ISPPlus's on ML-1M, over three of the splits that published figures use."""
    splits = ShuffleSplit(3, test_size=0.1, random_state=0).split(datasets.load("ml-1m"))
    predictions = (OURS["ISPPlus"]().fit(trainset).test(testset) for trainset, testset in splits)
    return mean(surprise.accuracy.rmse(each, verbose=False) for each in predictions)


def draw():
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name in OURS | SURPRISE:
        errors = [rmse(name, "ml-100k", share) for share in SHARES]
        axes.plot(SHARES, errors, "o-" if name in OURS else "x--", label=name)
    axes.set(xscale="log", xlabel="Share of ML-100K's training ratings kept", ylabel="RMSE")
    axes.set_xticks(SHARES, [f"{share}%" for share in SHARES])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(title="Solid: ours. Dashed: Surprise's.")
    figure.savefig(FIGURES / "sparsity.png", dpi=110)


if __name__ == "__main__":
    if sys.argv[1:] == ["90/10"]:
        print(f"ISPPlus on ML-1M at 90/10: RMSE {rmse_at_90_10():.4f}")
    else:
        print_table("RMSE", ["Data", *ALGORITHMS, "ISPPlus / Surprise's best"], rows(sys.argv[1:]))
        draw()
