"""`load_ratings`."""

import numbers
from collections.abc import Iterable
from typing import Any

from ..data.dataset import ArrayDataset
from ..runtime import checks
from .read_options import LAYOUTS, Choice, ReadOptions


@checks.known_keywords
def load_ratings(
    source: Any,
    *,
    user: Choice = None,
    item: Choice = None,
    rating: Choice = None,
    timestamp: Choice = None,
    rating_scale: tuple[float, float] | None = None,
    unrated: float | str | Iterable[float | str] | None = None,
    layout: str = "long",
    skip_columns: Choice | Iterable[str | int] = None,
    header: bool | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> ArrayDataset:
    """Reads ratings into a dataset for any Surprise algorithm and splitter.

    Rows that lack a rating or an id are skipped, and a repeated pair keeps its latest rating, each
    with a warning. What is unreadable or ambiguous raises a ValueError that names the line or shows
    the first rows. Print the result to see how the source was read.

    Args:
        source: A path or an open file of delimited text, JSON Lines, Parquet, Feather or .xlsx,
            compressed or not; a folder of such parts; a pandas, Polars or Arrow frame; an array; a
            SciPy sparse matrix; or a list of rows. Ids keep their types, or stay text.
        user, item, rating, timestamp: A column's name, or its position from 0. By default columns
            are found by their usual names, or are in this order if there is no header.
            `timestamp=False` reads no times.
        rating_scale: (lowest, highest). By default, the range of the ratings. Giving it also keeps
            a value that would be refused for standing apart from the others.
        unrated: A value, or several, that means "not rated", such as -1, 0 or 99.
        layout: "long" for a row for each rating, "wide" for a matrix with a row for each user, or
            "wide-by-item" for one with a row for each item.
        skip_columns: Columns of a matrix that hold neither ids nor ratings.
        header, encoding, sep: Override what is found in text. A `sep` of " " is any run of spaces.
        sheet: The sheet to read, if a workbook has several.
        decimal: "," or ".", for text where "1,250" could be either.
        day_first: For text where 01/02/2024 could be either.
    """
    from .pipeline import read_dataset

    if decimal is not None:
        checks.one_of("decimal mark", decimal, (",", "."))
    if sep is not None and (not isinstance(sep, str) or not sep or set(sep) & set('"\r\n')):
        raise ValueError(f"sep must be text without quotes or line breaks, got {sep!r}.")
    wanted = ReadOptions(
        ("user", "item", "rating"),
        ("timestamp",),
        {"user": user, "item": item, "rating": rating, "timestamp": timestamp},
        layout=checks.one_of("layout", layout, LAYOUTS),
        skip_columns=_several("skip_columns", skip_columns),
        header=None if header is None else checks.flag("header", header),
        encoding=encoding,
        sep=sep,
        sheet=sheet,
        decimal=decimal,
        day_first=None if day_first is None else checks.flag("day_first", day_first),
        unrated=_several("unrated", unrated),
    )
    if wanted.skip_columns and not wanted.is_matrix:
        raise ValueError('skip_columns is for a matrix, so it needs layout="wide" (--layout wide).')
    return read_dataset(source, wanted, rating_scale)


def _several(name: str, given: Any) -> list[Any]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    values = list(given) if is_many else [] if given is None else [given]
    if not all(isinstance(value, str | numbers.Real) for value in values):
        raise ValueError(f"{name} must be a number or text, or a list of them, got {given!r}.")
    return values
