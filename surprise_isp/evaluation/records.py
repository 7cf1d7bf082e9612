"""The rows that results are made of."""

import math
from typing import Any

from ..runtime.display import DisplayTable
from .catalog import METRICS

Record = dict[str, Any]
# An algorithm's name and its k.
Variant = tuple[str, int | None]


def variant_of(record: Record) -> Variant:
    return record["algorithm"], record["k"]


def number(metric: str, value: float, sign: str = "") -> str:
    places = {"novelty": 1, "time": 3}.get(metric, 4)
    return "-" if math.isnan(value) else f"{value:{sign}.{places}f}"


class Differences(list[Record]):
    """One dict per metric, algorithm and k. It prints as a table.

    `difference` is the algorithm's figure minus that of `best` at `best_k`, and `low` to `high` is
    its 95% interval, or NaN for too few users. It is `distinguishable` if that leaves out 0.
    """

    def _table(self) -> DisplayTable:
        header = ["Metric", "Algorithm", "k", "Minus the best", "95% from", "to", "Distinguishable"]
        rows = []
        for row in self:
            cells = [number(row["metric"], row[key], "+") for key in ("difference", "low", "high")]
            cells.append("yes" if row["distinguishable"] else "no")
            if is_best(row):
                cells = ["best", "", "", ""]
            rows.append([METRICS[row["metric"]].label, row["algorithm"], row["k"] or "-", *cells])
        return DisplayTable(header, rows, n_text=2)

    def __str__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def is_best(difference: Record) -> bool:
    return variant_of(difference) == (difference["best"], difference["best_k"])
