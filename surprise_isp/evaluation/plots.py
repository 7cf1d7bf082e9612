"""Metrics against k."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from ..runtime import checks
from ..runtime.display import printable
from ..runtime.files import StrPath, replacing
from .metric_sums import METRICS
from .results import Comparison

_PER_ROW = 3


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
    metrics: Sequence[str] = ("mae", "rmse", "f1", "rsp", "rpp"),
    title: str = "",
) -> Any:
    """A matplotlib figure with a panel per metric. An algorithm without k is a dashed level.

    Args:
        results: What `sweep` returned.
        path: A .png, .svg or .pdf file to write the figure to.
        metrics: The keys of the metrics to draw.
        title: Goes above the figure.
    """
    summaries = results.summary()
    for metric in metrics:
        checks.one_of("metric", metric, {name for summary in summaries for name in summary})
    n_rows = len(metrics) // _PER_ROW + 1
    figure = _figure_class()(figsize=(4 * _PER_ROW, 3.1 * n_rows), layout="constrained")
    panels = list(figure.subplots(n_rows, _PER_ROW, squeeze=False).flat)
    names = list(dict.fromkeys(summary["algorithm"] for summary in summaries))
    lines = {}
    for metric, panel in zip(metrics, panels, strict=False):
        for place, (name, marker) in enumerate(zip(names, cycle("osv^D<>PX*h"))):
            own = [summary for summary in summaries if summary["algorithm"] == name]
            ks, values = [s["k"] for s in own], [s.get(metric, float("nan")) for s in own]
            if ks == [None]:
                lines[name] = panel.axhline(values[0], color=f"C{place}", linestyle="--")
            else:
                [lines[name]] = panel.plot(
                    ks, values, color=f"C{place}", marker=marker, markersize=4
                )
        panel.set(xlabel="k", title=METRICS[metric].label if metric in METRICS else metric)
        panel.grid(alpha=0.3)
    for panel in panels[len(metrics) :]:
        panel.set_axis_off()
    legend = panels[len(metrics)].legend(lines.values(), ["-"] * len(lines), loc="center")
    # Names stay text: no maths between dollar signs, and no label hidden by a leading underscore.
    for label, name in zip(legend.get_texts(), lines, strict=True):
        label.set(text=printable(str(name)), parse_math=False)
    figure.suptitle(printable(title), parse_math=False)
    if path is not None:
        with replacing(path) as file:
            figure.savefig(file, format=plot_format(path), dpi=100)
    return figure
