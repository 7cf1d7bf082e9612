"""The DATA argument, and the options that say how to read it."""

import sys
import zipfile
from collections.abc import Callable
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path
from typing import Any, TypeVar

import click
from surprise import Dataset
from surprise.builtin_datasets import BUILTIN_DATASETS, download_builtin_dataset

from ..data.dataset import columns_of, describe
from ..data.synthetic import make_ratings
from ..loading.ratings import load_ratings
from ..runtime.checks import unknown_name

_F = TypeVar("_F", bound=Callable[..., Any])


def _column(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> str | int | None:
    return int(text) if text and text.isdecimal() else text


def _separator(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return {"\\t": "\t", "tab": "\t", "space": " "}.get(text or "", text)


def text_options(command: _F) -> _F:
    command = click.option("--encoding", help="The text encoding, if it is not found.")(command)
    return click.option(
        "--sep", callback=_separator, help="The separator, if it is not found (not for --titles)."
    )(command)


def reading_options(command: _F) -> _F:
    """Adds the keywords of `load_ratings`."""
    options = [
        *(
            click.option(
                f"--{role}-column",
                role,
                callback=_column,
                metavar="NAME",
                help=f"The {role} column, by name or by position from 0.",
            )
            for role in ("user", "item", "rating", "timestamp")
        ),
        click.option(
            "--scale",
            "rating_scale",
            type=(float, float),
            metavar="LOW HIGH",
            help="The rating scale, if wider than the ratings.",
        ),
        click.option("--decimal", type=click.Choice([",", "."]), help="If 1,250 could be either."),
        click.option(
            "--day-first/--month-first", default=None, help="If 01/02/2024 could be either."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return text_options(command)


def data_path(source: str) -> Path:
    """A file of that name comes before a built-in data set."""
    path = Path(source).expanduser()
    if source in BUILTIN_DATASETS and not path.is_file():
        return Path(BUILTIN_DATASETS[source].path)
    return path


def load_data(source: str | None, seed: int, reading: dict[str, Any]) -> tuple[Dataset, str]:
    """The dataset, and a line that describes it."""
    if source is None:
        data = make_ratings(seed=seed, times=True)
        return data, f"Synthetic data (make_ratings, seed {seed}): {describe(data)}"
    path = data_path(source)
    if not path.exists():
        if source not in BUILTIN_DATASETS:
            raise FileNotFoundError(
                f"No such file. {unknown_name('data set', source, BUILTIN_DATASETS)}"
            )
        _download(source)
    data = load_ratings(path, **reading)
    ratings = columns_of(data).ratings
    if ratings.min() == ratings.max():
        raise ValueError(
            f"Every rating in {source} is {ratings[0]:g}, so there is nothing to predict. For "
            "clicks or purchases, use an implicit-feedback library such as implicit or LensKit."
        )
    return data, f"{source}: {describe(data)}"


def _download(name: str) -> None:
    builtin = BUILTIN_DATASETS[name]
    try:
        with redirect_stdout(sys.stderr):
            download_builtin_dataset(name)
    except (OSError, HTTPException, zipfile.BadZipFile) as error:
        raise OSError(
            f"Could not download {name} ({error}). Fetch {builtin.url} another way and unzip it "
            f"so that {Path(builtin.path)} exists, or give a ratings file as DATA."
        ) from error
