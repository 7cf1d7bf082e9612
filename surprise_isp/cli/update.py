"""`surprise-isp update`."""

from pathlib import Path
from typing import Any

import click

from ..algorithms.catalog import load
from ..data.trainset import id_maps
from ..loading.load import load_ratings
from ..runtime.display import printable
from ..runtime.files import locked
from .saved_model import INPUT, as_model_id, model_argument
from .sources import reading_options


@click.command(
    epilog="\b\nExamples:\n  surprise-isp update model.isp today.csv\n"
    "  surprise-isp update model.isp --remove-user 196"
)
@model_argument
@click.argument("source", metavar="[FILE]", required=False, type=INPUT)
@click.option("--remove-user", "users", multiple=True, metavar="ID", help="Repeat it for several.")
@click.option("--remove-item", "items", multiple=True, metavar="ID", help="Repeat it for several.")
@click.option("--relearn", is_flag=True, help="Learn ISPPlus and the model behind lists afresh.")
@reading_options
def update(
    model: Path,
    source: Path | None,
    users: tuple[str, ...],
    items: tuple[str, ...],
    relearn: bool,
    **reading: Any,
) -> None:
    """Add the ratings in FILE to a model, or remove users and items from it.

    The model file is rewritten atomically. A second update of it waits for the first.
    """
    if not (source or users or items or relearn):
        raise click.UsageError("Give FILE, --remove-user, --remove-item or --relearn.")
    with locked(model):
        algo = load(model)
        before, (known_users, known_items) = algo.trainset, id_maps(algo.trainset)
        reading["rating_scale"] = reading["rating_scale"] or before.ratings.span
        algo.update(
            source and load_ratings(source, **reading),
            remove_users=[as_model_id(known_users, typed) for typed in users],
            remove_items=[as_model_id(known_items, typed) for typed in items],
            relearn=relearn,
        )
        algo.save(model)
    counts = (
        f"{getattr(algo.trainset, count):,} {count[2:]} "
        f"({getattr(algo.trainset, count) - getattr(before, count):+,})"
        for count in ("n_ratings", "n_users", "n_items")
    )
    click.echo(printable(f"{model} now has {', '.join(counts)}"))
