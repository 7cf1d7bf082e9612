"""Metrics against k."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..runtime import checks
from ..runtime.display import printable
from ..runtime.files import StrPath, replacing
from .metric_sums import METRICS
from .results import Comparison, Record

_PER_ROW = 3
_RATING_METRICS = ("mae", "rmse", "f1", "rsp", "rpp")
_LIST_METRICS = ("ndcg", "precision_at_n", "recall_at_n")
# Matplotlib's ten colours, and two more. The three cycles come round together only after 156
# series, and the last two tell series apart in print too.
_COLOURS = [f"C{n}" for n in range(10)] + ["black", "navy"]
_MARKERS, _DASHES = "osv^D<>PX*hpd", ("-", "-", "-.", "-.")
_LEVEL_DASHES = ("--", ":")
_MOST_MARKERS, _NAME_WIDTH = 10, 40
# So many lines cannot be told apart within this share of a panel's height.
_MANY_SERIES, _SQUEEZED = 6, 0.35


def plot_format(path: StrPath) -> str:
    """Raises now what drawing to that path would raise after a long comparison."""
    _figure_class()
    return checks.one_of("plot extension", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))[1:]


def _figure_class() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError('Plots need matplotlib: install the "plot" extra.') from error
    return Figure


def plot_sweep(
    results: Comparison,
    path: StrPath | None = None,
    metrics: Sequence[str] | None = None,
    title: str = "",
) -> Any:
    """A matplotlib figure with a panel per metric. An algorithm without k is a dashed level.

    Args:
        results: What `sweep` returned.
        path: A .png, .svg or .pdf file to write the figure to.
        metrics: The keys of the metrics to draw; by default MAE, RMSE, F1, RSP, RPP and any nDCG.
            Without ratings, the lists' nDCG, precision and recall.
        title: Goes above the figure.
    """
    summaries = results.summary()
    if metrics is None:
        metrics = [*_RATING_METRICS, *["ndcg"] * any("ndcg" in each for each in summaries)]
        metrics = metrics if results.chosen_metric(None) == "rmse" else _LIST_METRICS
    metrics = [metrics] if isinstance(metrics, str) else metrics
    for metric in metrics:
        checks.one_of("metric", results.chosen_metric(metric), {n for s in summaries for n in s})
    series: dict[Any, list[Record]] = {}
    for summary in summaries:
        series.setdefault(summary["algorithm"], []).append(summary)
    if not metrics or not series:
        raise ValueError("There is nothing to draw: give results, and at least one metric.")
    n_rows = math.ceil(len(metrics) / _PER_ROW)
    n_columns = math.ceil(len(metrics) / n_rows)
    # Lines need more height to stay apart as they grow in number.
    height = n_rows * min(4.5, 2.8 + 0.1 * len(series))
    figure = _figure_class()(figsize=(4.2 * n_columns, height), layout="constrained")
    for cell, metric in zip(figure.add_gridspec(n_rows, n_columns), metrics, strict=False):
        panels = _panels(figure, cell, [_values(own, metric) for own in series.values()])
        for panel in panels:
            lines = [_draw(panel, own, metric, n) for n, own in enumerate(series.values())]
            if metric == "ndcg" and results.without_estimates:
                _draw_list_model(panel, results.without_estimates[metric])
            panel.locator_params("x", integer=True)
            panel.grid(alpha=0.3)
        label = results.label(metric) if metric in METRICS else metric
        if results.rank_by and metric in METRICS and METRICS[metric].of_lists:
            label += f", by {results.rank_by}"
        panels[0].set_title(label)
        panels[-1].set_xlabel("k")
    _add_legend(figure, lines, list(series))
    figure.suptitle(printable(title), parse_math=False)
    if path is not None:
        with replacing(path) as file:
            figure.savefig(file, format=plot_format(path), dpi=100)
    return figure


def _values(summaries: list[Record], metric: str) -> list[float]:
    return [summary.get(metric, math.nan) for summary in summaries]


def _panels(figure: Any, cell: Any, series: list[list[float]]) -> list[Any]:
    """One; or two with their own scales, where a few outliers would squeeze the rest together."""
    known = [values for each in series if (values := [v for v in each if math.isfinite(v)])]
    for sign in (1, -1) if len(known) >= _MANY_SERIES else ():
        # With a sign of 1 the outliers lie below the rest, and with -1 above.
        lows = sorted(min(sign * value for value in each) for each in known)
        top = max(sign * value for each in known for value in each)
        for low in lows[1 : len(lows) // 3 + 1]:
            if 0 < top - low < _SQUEEZED * (top - lows[0]):
                grid = cell.subgridspec(2, 1, height_ratios=(3, 1)[::sign], hspace=0)
                panels = list(grid.subplots(sharex=True))
                margin = 0.05 * (top - low)
                edges = lows[0] - 0.1 * (low - lows[0]), low - margin, top + margin
                for panel, limits in zip(panels[::sign], (edges[1:], edges[:2]), strict=True):
                    panel.set_ylim(sorted(sign * limit for limit in limits))
                return panels
    return [figure.add_subplot(cell)]


def _draw(panel: Any, summaries: list[Record], metric: str, place: int) -> Any:
    ks, values = [s["k"] for s in summaries], _values(summaries, metric)
    colour = _COLOURS[place % len(_COLOURS)]
    if ks == [None]:
        dashes = _LEVEL_DASHES[place // len(_COLOURS) % len(_LEVEL_DASHES)]
        return panel.axhline(values[0], color=colour, linestyle=dashes)
    # Hollow and staggered, so that a marker does not hide those of a line just under it.
    step = math.ceil(len(ks) / _MOST_MARKERS)
    marks = {"marker": _MARKERS[place % len(_MARKERS)], "markevery": (place % step, step)}
    style = {"color": colour, "linestyle": _DASHES[place % len(_DASHES)], "linewidth": 1.2}
    return panel.plot(ks, values, markersize=5, markerfacecolor="none", **marks, **style)[0]


def _draw_list_model(panel: Any, value: float) -> None:
    panel.axhline(value, color="dimgray", linestyle=":")
    where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
    panel.annotate("no estimates", (0.02, value), (0, 3), color="dimgray", **where)


def _add_legend(figure: Any, lines: list[Any], names: list[Any]) -> None:
    """To the right of the panels. The figure grows by its size, so that they keep theirs."""
    legend = figure.legend(lines, ["-"] * len(lines), loc="outside right center", handlelength=3)
    # Names stay text: no maths between dollar signs, and no label hidden by a leading underscore.
    for label, name in zip(legend.get_texts(), names, strict=True):
        label.set(text=textwrap.fill(printable(str(name)), _NAME_WIDTH), parse_math=False)
    width, height = legend.get_window_extent().size / figure.dpi
    figure.set_size_inches(figure.get_figwidth() + width, max(figure.get_figheight(), height + 1))
