"""`surprise-isp compare`."""

import click
import surprise

from ..algorithms.isp import ISP, ISPZ
from ..evaluation import comparison
from .reporting import shows_progress
from .sources import load_data


@click.command(epilog="Example: surprise-isp compare ml-100k")
@click.argument("source", metavar="[DATA]", required=False)
def compare(source: str | None) -> None:
    """Cross-validate algorithms on the same folds.

    DATA is one of Surprise's data sets, such as ml-100k. Without it, ratings are synthetic.
    """
    data, description = load_data(source, seed=0)
    click.echo(description)
    algos = {
        "ISP": ISP(),
        "ISPZ": ISPZ(),
        "surprise.KNNBasic": surprise.KNNBasic(verbose=False),
    }
    results = comparison.compare(algos, data, progress=shows_progress())
    click.echo("Mean (standard deviation) over 5 folds; time is fit + test.\n")
    click.echo(results)
