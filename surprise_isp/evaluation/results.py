"""The results of a comparison, and their tables."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ..data.ratings import needs_ratings
from ..runtime import checks
from ..runtime.display import DisplayTable, html_page, text_page
from ..runtime.markup import latex_table, markdown_table
from ..runtime.optional import import_pandas
from .metric_sums import METRICS

Record = dict[str, Any]
# An algorithm's name and its k.
Variant = tuple[str, int | None]
# "user" or "item", and "none", "few" or "many" for its training ratings.
Group = tuple[str, str]


def variant_of(record: Record) -> Variant:
    return record["algorithm"], record["k"]


def refuse_rating_metric(metric: str) -> None:
    """For data without ratings."""
    if metric in METRICS and not (METRICS[metric].of_lists or metric == "fit_time"):
        names = ", ".join(name for name, each in METRICS.items() if each.of_lists)
        raise needs_ratings(f"The metric {metric}", f"Those of lists are {names}.")


def number(metric: str, value: float, sign: str = "") -> str:
    places = {"novelty": 1, "time": 3}.get(metric, 4)
    return "-" if math.isnan(value) else f"{value:{sign}.{places}f}"


class Differences(list[Record]):
    """One dict per metric, algorithm and k. It prints as a table.

    `difference` is the algorithm's figure minus that of `best` at `best_k` or, if a baseline was
    chosen, of `baseline` at `baseline_k`. `low` to `high` is its 95% interval, and `p_value` is
    two-sided. `p_holm` allows for the number of comparisons in that metric, and the row is
    `distinguishable` if it is below 0.05. With too few users, those four are NaN.
    """

    def _table(self) -> DisplayTable:
        role = "baseline" if self and "baseline" in self[0] else "best"
        header = ["Metric", "Algorithm", "k", f"Minus the {role}", "95% from", "to", "p", "Holm p"]
        rows = []
        for row in self:
            cells = [number(row["metric"], row[key], "+") for key in ("difference", "low", "high")]
            cells += [_p_value(row.get(key, math.nan)) for key in ("p_value", "p_holm")]
            cells.append("yes" if row["distinguishable"] else "?" if _is_untested(row) else "no")
            if _is_reference(row):
                cells = [role, *[""] * 5]
            rows.append([METRICS[row["metric"]].label, row["algorithm"], row["k"] or "-", *cells])
        return DisplayTable([*header, "Distinguishable"], rows, n_text=2)

    def __str__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def _p_value(value: float) -> str:
    return "<0.0001" if value < 1e-4 else number("p", value)


def _is_reference(difference: Record) -> bool:
    role = "baseline" if "baseline" in difference else "best"
    return variant_of(difference) == (difference[role], difference[f"{role}_k"])


def _is_untested(difference: Record) -> bool:
    return math.isnan(difference["low"])


_KEYS = ("algorithm", "k", "fold")
_RATING_COLUMNS = ("mae", "rmse", "f1", "rsp", "rpp", "time")
_LIST_COLUMNS = ("ndcg", "precision_at_n", "recall_at_n", "coverage", "novelty")
_GROUP_COLUMNS = ("mae", "rmse", "rsp", "ndcg", "recall_at_n")
_PAPER_COLUMNS = ("mae", "rmse", "f1", "ndcg", "precision_at_n", "recall_at_n")
_TEST = ("difference", "low", "high", "p_value", "p_holm", "distinguishable")
_NEAR_BEST = "not distinguishable from the best (bootstrap over users, Holm's correction, 5% level)"
_LIST_METHODS = {
    "relevance": "one list model for all, which each algorithm's estimates only adjust",
    "estimate": "each algorithm's estimates alone",
    "neighbors": "each measure's summed similarities, over the k nearest",
}

Page = list[DisplayTable | str]


class Comparison(list[Record]):
    """One dict per algorithm, k and fold. It prints as a table, and pandas takes it as it is.

    Attributes:
        skipped: The reason for each algorithm that was left out.
        differences: Each algorithm's difference from the best, or from the chosen baseline, in
            each metric, with its interval and p-value.
        breakdown: On request, a `Comparison` for each group of test ratings that has any. The key
            is "user" or "item", and whether that had "none", "few" or "many" training ratings.
        rank_by: How the lists were made, or None if there are none.
        without_estimates: With `rank_by="relevance"`, the list metrics of the list model when
            every estimate is the global mean. A row's own part is its distance from these.
        notes: The sentences that go with the tables.
    """

    # Defaults, also for results that were pickled without them.
    differences: Sequence[Record] = ()
    breakdown: Mapping[Group, "Comparison"] = MappingProxyType({})
    rank_by: str | None = None
    top_n: int | None = None
    without_estimates: Mapping[str, float] | None = None
    notes: Sequence[str] = ()
    # The notes that stand right under the table of "ratings" or of "lists".
    captions: Mapping[str, str] = MappingProxyType({})
    # What the marks come from, if `differences` are from a baseline.
    from_best: Sequence[Record] | None = None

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

    def _has_ratings(self) -> bool:
        return not self._present(["ndcg"]) or bool(self._present(["rmse"]))

    def chosen_metric(self, metric: str | None) -> str:
        """By default RMSE, or nDCG for data without ratings, which refuses a metric of ratings."""
        if self._has_ratings():
            return "rmse" if metric is None else metric
        refuse_rating_metric(metric := "ndcg" if metric is None else metric)
        return metric

    def best(self, metric: str | None = None) -> Record:
        """The summary of the algorithm and k that did best in that metric; the first, of equals.

        The default is "rmse", or "ndcg" for data without ratings.
        """
        metric = self.chosen_metric(metric)
        choose = min if METRICS[checks.one_of("metric", metric, METRICS)].lower_is_better else max
        summaries = [each for each in self.summary() if not math.isnan(each.get(metric, math.nan))]
        if not summaries:
            hint = " It needs top_n." if METRICS[metric].of_lists else ""
            raise ValueError(f"No algorithm has a value for {metric}.{hint}")
        best = choose(summaries, key=lambda summary: summary[metric])
        if best[metric] == 0 and choose is max:
            checks.warn(f"Every algorithm has a {metric} of 0, so none is best; this is the first.")
        return best

    def to_frame(self) -> Any:
        """A pandas frame with a row per algorithm, k and metric; with a breakdown, per group."""
        pandas = import_pandas()
        rows = [
            {"side": side, "training_ratings": level, **row} if self.breakdown else row
            for (side, level), results in {("all", "all"): self, **self.breakdown}.items()
            for row in results._tidy_rows()
        ]
        groups = ["side", "training_ratings"] if self.breakdown else []
        columns = [*groups, "algorithm", "k", "metric", "mean", "std", *_TEST]
        types = dict.fromkeys(["mean", "std", *_TEST], "float64")
        frame = pandas.DataFrame(rows, columns=columns)
        return frame.astype(types | {"k": "Int64", "distinguishable": "boolean"})

    def to_latex(self, metrics: Sequence[str] | None = None) -> str:
        """The means as a `tabular` for the booktabs package. It needs the "tables" extra.

        The best figure in a column is bold, and those not distinguishable from it have a dagger.
        The notes follow as comments, for your caption.

        Args:
            metrics: The keys of the columns; by default the errors, F1 and the lists' accuracy.
        """
        table, notes = self._for_print(metrics, r"\textbf{{{}}}", r"{}$^\dagger$")
        return latex_table(table, notes)

    def to_markdown(self, metrics: Sequence[str] | None = None) -> str:
        """What `to_latex` gives, as a Markdown table with the notes under it."""
        return markdown_table(*self._for_print(metrics, "**{}**", "{}†"))

    def _for_print(
        self, metrics: Sequence[str] | None, best: str, near_best: str
    ) -> tuple[DisplayTable, list[str]]:
        shown = self._present(_PAPER_COLUMNS) if metrics is None else self._checked(metrics)
        marks, styles = self._marks(), {"*": best, "~": near_best}
        rows = [
            [summary["algorithm"], summary["k"] or "-"]
            + [
                styles.get(marks.get((variant_of(summary), metric), ""), "{}").format(
                    number(metric, summary[metric])
                )
                for metric in shown
            ]
            for summary in self.summary()
        ]
        used = {mark for (_, metric), mark in marks.items() if metric in shown}
        notes = [f"Bold is best; † is {_NEAR_BEST}."] if "~" in used else []
        if "?" in used:
            notes.append("Some figures rest on too few users to be tested against the best.")
        if self.rank_by and any(METRICS[metric].of_lists for metric in shown):
            notes.append(self._list_heading())
        header = ["Algorithm", "k", *map(self.label, shown)]
        return DisplayTable(header, rows), [*notes, *self.notes]

    def _checked(self, metrics: Sequence[str] | str) -> list[str]:
        """Raises unless these results have each of the metrics."""
        wanted = map(self.chosen_metric, [metrics] if isinstance(metrics, str) else metrics)
        return [checks.one_of("metric", each, self._present(list(METRICS))) for each in wanted]

    def label(self, metric: str) -> str:
        return METRICS[metric].label.replace("@n", f"@{self.top_n or 'n'}")

    def _tidy_rows(self) -> list[Record]:
        differences = {(variant_of(row), row["metric"]): row for row in self.differences}
        several = self._has_several_folds()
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

    def _has_several_folds(self) -> bool:
        return len({record.get("fold") for record in self}) > 1

    def _marks(self) -> dict[tuple[Variant, str], str]:
        """By variant and metric. A figure without one is worse, or has no rival."""
        rows = self.differences if self.from_best is None else self.from_best
        if len(set(map(variant_of, self))) < 2:
            return {}
        return {
            (variant_of(row), row["metric"]): (
                "*" if row["difference"] == 0 else "?" if _is_untested(row) else "~"
            )
            for row in rows
            if not row["distinguishable"]
        }

    def _rows(self, metrics: Sequence[str]) -> list[list[Any]]:
        marks, several = self._marks(), self._has_several_folds()

        def cell(summary: Record, metric: str) -> str:
            text = number(metric, summary.get(metric, math.nan))
            if several and text != "-" and metric != "time":
                spread = f"{summary[f'{metric}_std']:.{0 if metric == 'novelty' else 3}f}"
                text += f" ({spread})".replace("(0.", "(.")
            return text + marks.get((variant_of(summary), metric), " ")

        return [
            [summary["algorithm"], summary["k"] or "-", *(cell(summary, m) for m in metrics)]
            for summary in self.summary()
        ]

    def _present(self, metrics: Sequence[str]) -> list[str]:
        return [metric for metric in metrics if any(metric in record for record in self)]

    def _labels(self, metrics: Sequence[str]) -> list[str]:
        # The space stands over the marks.
        return [f"{self.label(metric)} " for metric in metrics]

    def _list_heading(self) -> str:
        method = _LIST_METHODS[str(self.rank_by)]
        if self.rank_by == "relevance" and not self._has_ratings():
            method = "one list model for all"
        return f'Lists by rank_by="{self.rank_by}": {method}.'

    def _sections(self) -> Iterator[Page]:
        for name, columns in (("ratings", _RATING_COLUMNS), ("lists", _LIST_COLUMNS)):
            if name == "lists" and self.rank_by:
                yield [self._list_heading()]
            if shown := self._present(columns):
                table = DisplayTable(["Algorithm", "k", *self._labels(shown)], self._rows(shown))
                yield [table, self.captions[name]] if name in self.captions else [table]
        yield list(self._breakdown_tables())
        if self.from_best is not None:
            shown = [*_RATING_COLUMNS, *_LIST_COLUMNS]
            yield [Differences(d for d in self.differences if d["metric"] in shown)._table()]
        parts = [(self, _RATING_COLUMNS + _LIST_COLUMNS)]
        marks = {
            mark
            for part, columns in [*parts, *((p, _GROUP_COLUMNS) for p in self.breakdown.values())]
            for (_, metric), mark in part._marks().items()
            if metric in columns
        }
        legend = [f"* best   ~ {_NEAR_BEST}" + "   ? too few users" * ("?" in marks)] * bool(marks)
        yield [*legend, *(note for note in self.notes if note not in self.captions.values())]

    def _breakdown_tables(self) -> Iterator[DisplayTable]:
        shown = self._present(_GROUP_COLUMNS)
        for side in dict.fromkeys(side for side, _ in self.breakdown):
            rows = [
                [level, *row[:2], f"{results.summary()[0]['n_ratings']:,.0f}", *row[2:]]
                for (own_side, level), results in self.breakdown.items()
                if own_side == side
                for row in results._rows(shown)
            ]
            header = [f"{side.title()}'s ratings", "Algorithm", "k", "Tested"]
            yield DisplayTable([*header, *self._labels(shown)], rows, n_text=2)

    def __str__(self) -> str:
        return "\n\n".join(filter(None, map(text_page, self._sections())))

    def _repr_html_(self) -> str:
        return "\n".join(filter(None, map(html_page, self._sections())))
