"""Runs LensKit's item kNN on one fold, in the interpreter that LENSKIT_PYTHON names.

LensKit needs a newer Python than we do, so this file is also the script that it runs. It is
timed at its best: its components are called directly, on all cores, and neither building its
dataset nor grouping the test pairs by user is counted.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

CORES = len(os.sched_getaffinity(0))


def as_arrays(trainset, testset):
    """A fold on the trainset's inner ids. Ids that only the test set has come after those."""
    from surprise_isp.data.trainset import read_trainset

    ratings = read_trainset(trainset)
    lists = ratings.by_user
    users, items = ratings.inner_pairs(testset)
    return {
        "users": lists.per_entry(np.arange(lists.n_rows, dtype=np.int32)),
        "items": lists.indices,
        "ratings": lists.data,
        "test_users": np.where(users < 0, lists.n_rows, users),
        "test_ratings": np.array([row[2] for row in testset]),
        "test_items": np.where(items < 0, lists.n_columns, items),
    }


def run(task, arrays):
    """The task's figures. `task` is "predict" or "lists"."""
    threads = {"LK_NUM_THREADS": str(CORES), "LK_NUM_BACKEND_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "fold.npz"), **arrays)
        python = os.environ.get("LENSKIT_PYTHON", sys.executable)
        subprocess.run([python, "-P", __file__, task, folder], check=True, env=os.environ | threads)
        return json.loads(Path(folder, "figures.json").read_text())


def _predict(fold, data, scorer, history):
    from lenskit.basic import BiasScorer
    from lenskit.data import ItemList

    order = np.argsort(fold["test_users"], kind="stable")
    users, starts = np.unique(fold["test_users"][order], return_index=True)
    wanted = [ItemList(item_ids=ids) for ids in np.split(fold["test_items"][order], starts[1:])]
    began = perf_counter()
    fallback = BiasScorer(damping=5)
    fallback.train(data)

    def score(user, items):
        query = history(user)
        scores = scorer(query, items).scores()
        if np.isnan(scores).any():
            return np.where(np.isnan(scores), fallback(query, items).scores(), scores)
        return scores

    with ThreadPoolExecutor(CORES) as pool:
        scores = list(pool.map(score, users.tolist(), wanted))
    elapsed = perf_counter() - began
    estimates = np.empty(len(order))
    estimates[order] = np.concatenate(scores)
    return {"predict": elapsed, "estimates": estimates.tolist()}


def _recommend(fold, data, scorer, history):
    from lenskit.data import ItemList

    catalogue = ItemList.from_vocabulary(data.items)

    def top_ten(user):
        query = history(user)
        losses = np.nan_to_num(-scorer(query, catalogue).scores(), nan=np.inf)
        losses[query.query_items.numbers(vocabulary=data.items)] = np.inf
        best = np.argpartition(losses, 10)[:10]
        best = best[np.isfinite(losses[best])]
        return catalogue.ids()[best[np.argsort(losses[best])]].tolist()

    users = fold["list_users"].tolist()
    began = perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        lists = list(pool.map(top_ten, users))
    per_user = (perf_counter() - began) / len(users)
    singles = []
    for user in users[:200]:
        began = perf_counter()
        top_ten(user)
        singles.append(perf_counter() - began)
    return {"per_user": per_user, "single": median(singles), "lists": lists}


def main(task, folder):
    import pandas as pd
    from lenskit.basic import UserTrainingHistoryLookup
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer
    from lenskit.parallel import ensure_parallel_init

    ensure_parallel_init()
    fold = np.load(Path(folder, "fold.npz"))
    columns = {"user_id": "users", "item_id": "items", "rating": "ratings"}
    data = from_interactions_df(pd.DataFrame({name: fold[key] for name, key in columns.items()}))
    scorer = ItemKNNScorer(max_nbrs=40)
    history = UserTrainingHistoryLookup()
    began = perf_counter()
    scorer.train(data)
    history.train(data)
    figures = {"fit": perf_counter() - began}
    figures |= (_predict if task == "predict" else _recommend)(fold, data, scorer, history)
    status = Path("/proc/self/status").read_text()
    figures["peak_mb"] = int(status.split("VmHWM:")[1].split()[0]) * 1024e-6
    Path(folder, "figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
