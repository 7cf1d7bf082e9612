"""Runs an earlier release on one fold, in the interpreter that RELEASE_PYTHON names.

This file is also the script that it runs. It uses only public calls, so the same tasks measure
the present code when `run` is given this interpreter.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np


def run(task, arrays, python=None, **options):
    """The task's figures, from a new process. `arrays` are those of `lenskit_peer.as_arrays`."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "fold.npz"), **arrays)
        python = python or os.environ["RELEASE_PYTHON"]
        subprocess.run([python, "-I", __file__, task, folder, json.dumps(options)], check=True)
        return json.loads(Path(folder, "figures.json").read_text())


def _fitted(fold, algorithm, **options):
    import pyarrow as pa

    import surprise_isp

    columns = {role: fold[f"{role}s"] for role in ("user", "item", "rating")}
    trainset = surprise_isp.load_ratings(pa.table(columns)).build_full_trainset()
    del columns
    began = perf_counter()
    algo = getattr(surprise_isp, algorithm)(**options).fit(trainset)
    return algo, began


def _peak_mb():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def _typical(call, inputs):
    def seconds(each):
        began = perf_counter()
        call(each)
        return perf_counter() - began

    return median(map(seconds, inputs))


def lists(fold, algorithm):
    found = _fitted(fold, algorithm)[0].recommend_all(10, fold["list_users"].tolist())
    return {"lists": [[entry.item for entry in entries] for _, entries in found]}


def all_lists(fold, algorithm):
    algo, began = _fitted(fold, algorithm)
    for _ in algo.recommend_all(10):
        pass
    return {"seconds": perf_counter() - began, "peak_mb": _peak_mb()}


def predict(fold, algorithm, with_estimates=False, single_calls=False, options=None):
    users, items = fold["test_users"].tolist(), fold["test_items"].tolist()
    algo, began = _fitted(fold, algorithm, **options or {})
    estimates = algo.predict_many(users, items)
    figures = {"seconds": perf_counter() - began, "peak_mb": _peak_mb()}
    figures["rmse"] = float(np.sqrt(np.mean((estimates - fold["test_ratings"]) ** 2)))
    figures["digest"] = hashlib.sha256(estimates.tobytes()).hexdigest()
    if with_estimates:
        figures["estimates"] = estimates.tolist()
    if single_calls:
        pairs = list(zip(users, items, strict=True))[:20_000]
        for _ in range(2):
            figures["predict"] = _typical(lambda pair: algo.predict(*pair), pairs)
        figures["recommend"] = _typical(algo.recommend, list(dict.fromkeys(users))[:100])
    return figures


def split(_fold, path):
    from surprise_isp import KFold, load_ratings

    began = perf_counter()
    trainset, testset = next(KFold(5, random_state=0).split(load_ratings(path)))
    figures = {"seconds": perf_counter() - began, "peak_mb": _peak_mb()}
    found = trainset.global_mean, trainset.to_raw_uid(trainset.n_users - 1), testset[::1000]
    return figures | {"digest": hashlib.sha256(repr(found).encode()).hexdigest()}


if __name__ == "__main__":
    task, folder, options = sys.argv[1:]
    figures = globals()[task](np.load(Path(folder, "fold.npz")), **json.loads(options))
    Path(folder, "figures.json").write_text(json.dumps(figures))
