"""`surprise-isp compare`."""

import json
import math
from pathlib import Path
from typing import Any

import click

from ..data.folds import KFold
from ..evaluation import comparison, plots
from ..evaluation.results import Comparison, Record
from ..runtime.text import printable
from .algorithms import ALGO_HELP, build_algorithm, parse_ks
from .output import check_output
from .reporting import note, shows_progress
from .scheduler import connect, scheduler_option
from .sources import data_path, load_data, reading_options

_DEFAULT_ALGORITHMS = ("ISP", "ISPZ", "ISPPlus", "surprise.KNNBasic")
_PLOTTED_KS = "10..100"


@click.command(
    epilog="\b\nExamples:\n  surprise-isp compare ml-100k\n"
    "  surprise-isp compare ratings.csv --algo ISP --algo SVD -k 10..100 --plot k.png"
)
@click.argument("source", metavar="[DATA]", required=False)
@click.option(
    "--algo",
    "specifications",
    multiple=True,
    default=_DEFAULT_ALGORITHMS,
    metavar="SPEC",
    help=f"{ALGO_HELP} Repeat it for each algorithm; surprise.NAME is Surprise's own.",
)
@click.option("-k", "--k", "ks", metavar="KS", help="Values of k, as 10,40 or 10..100:10.")
@click.option("--folds", type=click.IntRange(2), default=5, help="The number of folds.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seeds the folds.")
@click.option("--ranking", is_flag=True, help="Also score top-N lists (our algorithms only).")
@click.option("-n", type=click.IntRange(1), default=10, help="The length of those lists.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every fold.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Draw each metric against k (by default {_PLOTTED_KS}) to a .png, .svg or .pdf.",
)
@scheduler_option
@reading_options
def compare(
    source: str | None,
    specifications: tuple[str, ...],
    ks: str | None,
    folds: int,
    seed: int,
    ranking: bool,
    n: int,
    as_json: bool,
    plot: Path | None,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Cross-validate algorithms on the same folds.

    DATA is a ratings file or one of Surprise's data sets, such as ml-100k. Without it, the
    ratings are synthetic.
    """
    algos = {each: build_algorithm(each, seed) for each in specifications}
    if plot:
        plots.plot_format(plot)
        check_output(plot, data_path(source) if source else None)
    swept = parse_ks(ks or _PLOTTED_KS) if ks or plot else None
    data, description = load_data(source, seed, reading)
    (note if as_json else click.echo)(printable(description))
    cv = KFold(folds, random_state=seed)
    with connect(scheduler) as client:
        options = {"top_n": n if ranking else None, "client": client, "progress": shows_progress()}
        if swept:
            results = comparison.sweep(algos, data, swept, cv, **options)
        else:
            results = comparison.compare(algos, data, cv, **options)
    if not results:
        raise MemoryError("Every algorithm was skipped.")
    if as_json:
        click.echo(_as_json(results, {"data": description, "folds": folds, "seed": seed}))
    else:
        lists = f"; n is {n}" if ranking else ""
        click.echo(f"Mean (standard deviation) over {folds} folds; time is fit + test{lists}.\n")
        click.echo(results)
    if plot:
        has_lists = any("ndcg" in record for record in results)
        metrics = ["mae", "rmse", "f1", "rsp", "rpp", *["ndcg"] * has_lists]
        plots.plot_sweep(results, plot, metrics, description)


def _as_json(results: Comparison, about: dict[str, Any]) -> str:
    def without_nan(records: list[Record]) -> list[Record]:
        return [
            {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in record.items()}
            for record in records
        ]

    figures = {"summary": without_nan(results.summary()), "results": without_nan(results)}
    return json.dumps(about | figures | {"skipped": results.skipped}, indent=2)
