"""The results of a comparison."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..runtime.text import text_table

Record = dict[str, Any]

LABELS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "f1": "F1",
    "rsp": "RSP",
    "rpp": "RPP",
    "ndcg": "nDCG@n",
    "precision_at_n": "Precision@n",
    "recall_at_n": "Recall@n",
    "coverage": "Coverage",
    "time": "Time (s)",
}
_KEYS = ("algorithm", "k", "fold")


class Comparison(list[Record]):
    """One dict per algorithm, k and fold. It prints as a table, and pandas takes it as it is.

    `skipped` gives the reason for each algorithm that was left out.
    """

    def __init__(self, records: Iterable[Record] = (), skipped: dict[str, str] | None = None):
        super().__init__(records)
        self.skipped = skipped or {}

    def summary(self) -> list[Record]:
        """One dict per algorithm and k: each figure's mean over the folds, and its `_std`."""
        folds: dict[tuple[str, int | None], list[Record]] = {}
        for record in self:
            folds.setdefault((record["algorithm"], record["k"]), []).append(record)
        summaries = []
        for (algorithm, k), records in folds.items():
            summary: Record = {"algorithm": algorithm, "k": k}
            for name in (name for name in records[0] if name not in _KEYS):
                values = [record[name] for record in records]
                summary |= {name: float(np.mean(values)), f"{name}_std": float(np.std(values))}
            summaries.append(summary)
        return summaries

    def __str__(self) -> str:
        summaries = self.summary()
        shown = [name for name in LABELS if any(name in summary for summary in summaries)]
        rows = [
            [summary["algorithm"], summary["k"] or "-", *(_cell(summary, name) for name in shown)]
            for summary in summaries
        ]
        return text_table(["Algorithm", "k", *(LABELS[name] for name in shown)], rows)


def _cell(summary: Record, name: str) -> str:
    mean = summary.get(name, math.nan)
    if math.isnan(mean):
        return "-"
    if name == "time":
        return f"{mean:.3f}"
    return f"{mean:.4f} ({summary[f'{name}_std']:.3f})".replace("(0.", "(.")
