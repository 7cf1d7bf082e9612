"""The metrics by name."""

from typing import NamedTuple


class Metric(NamedTuple):
    label: str
    lower_is_better: bool = False
    of_lists: bool = False
    # Whether it is the square root of a mean.
    root: bool = False


METRICS = {
    "mae": Metric("MAE", lower_is_better=True),
    "rmse": Metric("RMSE", lower_is_better=True, root=True),
    "precision": Metric("Precision"),
    "recall": Metric("Recall"),
    "f1": Metric("F1"),
    "rsp": Metric("RSP"),
    "rpp": Metric("RPP"),
    "mae_successful": Metric("MAE, successes only", lower_is_better=True),
    "rmse_successful": Metric("RMSE, successes only", lower_is_better=True, root=True),
    "ndcg": Metric("nDCG@n", of_lists=True),
    "precision_at_n": Metric("Precision@n", of_lists=True),
    "recall_at_n": Metric("Recall@n", of_lists=True),
    "coverage": Metric("Coverage", of_lists=True),
    "novelty": Metric("Novelty", of_lists=True),
    "fit_time": Metric("Fit (s)", lower_is_better=True),
    "test_time": Metric("Test (s)", lower_is_better=True),
    "time": Metric("Time (s)", lower_is_better=True),
}
