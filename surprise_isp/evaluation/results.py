"""The results of a comparison, and their tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ..runtime import checks
from ..runtime.display import DisplayTable, html_page, text_page
from ..runtime.optional import import_pandas
from .metric_sums import METRICS

Record = dict[str, Any]
# An algorithm's name and its k.
Variant = tuple[str, int | None]
# "user" or "item", and "none", "few" or "many" for its training ratings.
Group = tuple[str, str]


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


_KEYS = ("algorithm", "k", "fold")
_RATING_COLUMNS = ("mae", "rmse", "f1", "rsp", "rpp", "time")
_LIST_COLUMNS = ("ndcg", "precision_at_n", "recall_at_n", "coverage", "novelty")
_GROUP_COLUMNS = ("mae", "rmse", "rsp", "ndcg", "recall_at_n")
_INTERVAL = ("difference", "low", "high", "distinguishable")
_LEGEND = "* best   ~ not distinguishable from the best (95% interval, by resampling users)"


class Comparison(list[Record]):
    """One dict per algorithm, k and fold. It prints as a table, and pandas takes it as it is.

    Attributes:
        skipped: The reason for each algorithm that was left out.
        differences: Each algorithm's difference from the best in each metric, with its interval.
        breakdown: On request, a `Comparison` for each group of test ratings that has any. The key
            is "user" or "item", and whether that had "none", "few" or "many" training ratings.
        notes: The sentences under the table.
    """

    # For results that were pickled without them.
    differences: Sequence[Record] = ()
    breakdown: Mapping[Group, "Comparison"] = MappingProxyType({})
    notes: Sequence[str] = ()

    def __init__(self, records: Iterable[Record] = (), skipped: dict[str, str] | None = None):
        super().__init__(records)
        self.skipped, self.differences = skipped or {}, Differences()

    def summary(self) -> list[Record]:
        """One dict per algorithm and k: each figure's mean over the folds, and its `_std`."""
        folds: dict[Variant, list[Record]] = {}
        for record in self:
            folds.setdefault(variant_of(record), []).append(record)
        summaries = []
        for (algorithm, k), records in folds.items():
            summary: Record = {"algorithm": algorithm, "k": k}
            for name in (name for name in records[0] if name not in _KEYS):
                values = [r[name] for r in records if not math.isnan(r[name])] or [math.nan]
                summary |= {name: float(np.mean(values)), f"{name}_std": float(np.std(values))}
            summaries.append(summary)
        return summaries

    def best(self, metric: str = "rmse") -> Record:
        """The summary of the algorithm and k that did best in that metric; the first, of equals."""
        choose = min if METRICS[checks.one_of("metric", metric, METRICS)].lower_is_better else max
        # The differences know that an error of 0 over no predictions is not a good one.
        leaders = [variant_of(d) for d in self.differences if d["metric"] == metric and is_best(d)]
        summaries = [
            summary
            for summary in self.summary()
            if not math.isnan(summary.get(metric, math.nan))
            and (not leaders or variant_of(summary) in leaders)
        ]
        if not summaries:
            hint = " It needs top_n." if METRICS[metric].of_lists else ""
            raise ValueError(f"No algorithm has a value for {metric}.{hint}")
        return choose(summaries, key=lambda summary: summary[metric])

    def to_frame(self) -> Any:
        """A pandas frame with a row per algorithm, k and metric; with a breakdown, per group."""
        pandas = import_pandas()
        rows = [
            {"side": side, "training_ratings": level, **row} if self.breakdown else row
            for (side, level), results in {("all", "all"): self, **self.breakdown}.items()
            for row in results._tidy_rows()
        ]
        groups = ["side", "training_ratings"] if self.breakdown else []
        columns = [*groups, "algorithm", "k", "metric", "mean", "std", *_INTERVAL]
        types = dict.fromkeys(["mean", "std", *_INTERVAL], "float64")
        frame = pandas.DataFrame(rows, columns=columns)
        return frame.astype(types | {"k": "Int64", "distinguishable": "boolean"})

    def _tidy_rows(self) -> list[Record]:
        differences, several = self._differences_by_cell(), self._has_several_folds()
        return [
            {
                **{"algorithm": summary["algorithm"], "k": summary["k"], "metric": metric},
                **{"mean": summary[metric], "std": summary[f"{metric}_std"] if several else None},
                **differences.get((variant_of(summary), metric), {}),
            }
            for summary in self.summary()
            for metric in METRICS
            if metric in summary
        ]

    def _differences_by_cell(self) -> dict[tuple[Variant, str], Record]:
        return {(variant_of(row), row["metric"]): row for row in self.differences}

    def _has_several_folds(self) -> bool:
        return len({record.get("fold") for record in self}) > 1

    def _is_marked(self) -> bool:
        return not all(map(is_best, self.differences))

    def _rows(self, metrics: Sequence[str]) -> list[list[Any]]:
        differences = self._differences_by_cell() if self._is_marked() else {}
        several = self._has_several_folds()

        def cell(summary: Record, metric: str) -> str:
            text = number(metric, summary.get(metric, math.nan))
            if several and text != "-" and metric != "time":
                spread = f"{summary[f'{metric}_std']:.{0 if metric == 'novelty' else 3}f}"
                text += f" ({spread})".replace("(0.", "(.")
            return text + _mark(differences.get((variant_of(summary), metric)))

        return [
            [summary["algorithm"], summary["k"] or "-", *(cell(summary, m) for m in metrics)]
            for summary in self.summary()
        ]

    def _present(self, metrics: Sequence[str]) -> list[str]:
        return [metric for metric in metrics if any(metric in record for record in self)]

    def _page(self) -> list[DisplayTable | str]:
        page: list[DisplayTable | str] = [
            DisplayTable(["Algorithm", "k", *_labels(shown)], self._rows(shown))
            for shown in map(self._present, (_RATING_COLUMNS, _LIST_COLUMNS))
            if shown
        ]
        shown = self._present(_GROUP_COLUMNS)
        for side in dict.fromkeys(side for side, _ in self.breakdown):
            rows = [
                [level, *row[:2], f"{results.summary()[0]['n_ratings']:,.0f}", *row[2:]]
                for (own_side, level), results in self.breakdown.items()
                if own_side == side
                for row in results._rows(shown)
            ]
            header = [f"{side.title()}'s ratings", "Algorithm", "k", "Tested", *_labels(shown)]
            page.append(DisplayTable(header, rows, n_text=2))
        if self._is_marked():
            judged = (row for each in (self, *self.breakdown.values()) for row in each.differences)
            page.append(_LEGEND + "   ? too few users" * any(math.isnan(r["low"]) for r in judged))
        return [*page, *self.notes]

    def __str__(self) -> str:
        return text_page(self._page())

    def _repr_html_(self) -> str:
        return html_page(self._page())


def _labels(metrics: Sequence[str]) -> list[str]:
    # The space stands over the marks.
    return [f"{METRICS[metric].label} " for metric in metrics]


def _mark(difference: Record | None) -> str:
    if difference is None or difference["distinguishable"]:
        return " "
    if math.isnan(difference["low"]):
        return "?"
    return "*" if difference["difference"] == 0 else "~"
