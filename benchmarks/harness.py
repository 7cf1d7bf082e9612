"""Timing, memory and tables."""

import multiprocessing
import platform
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

import joblib

RESULTS = Path(__file__).parent / "results"
FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def seconds(function):
    """Freeing the result is not timed, as in Surprise's `cross_validate`."""
    began = perf_counter()
    result = function()
    elapsed = perf_counter() - began
    del result
    return elapsed


def median_seconds(function, repeats=5):
    return median(seconds(function) for _ in range(repeats))


def fit_and_test(make, folds):
    """The median over the folds."""
    return median(seconds(lambda f=fold: make().fit(f[0]).test(f[1])) for fold in folds)


def _status_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def peak_mb():
    return _status_mb("VmHWM")


def added_mb(function):
    """How far the call raises resident memory at its peak. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_mb("VmRSS")
    function()
    return peak_mb() - before


def in_fresh_process(function, *arguments):
    """Memory that an earlier measurement freed would otherwise be reused unseen."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def ratio(slower, faster):
    return f"{_cell(slower / faster)}x"


def print_table(title, header, rows):
    """Markdown, a row at a time."""
    print(f"\n{title} ({joblib.cpu_count()} cores, Python {platform.python_version()})\n")
    print("|", " | ".join(header), "|\n|---|" + "--:|" * (len(header) - 1))
    for row in rows:
        print("|", " | ".join(map(_cell, row)), "|", flush=True)
