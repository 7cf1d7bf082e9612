"""`load_ratings`."""

from typing import Any

from ..data.dataset import ArrayDataset
from ..runtime import checks
from .columns import Choice, ColumnRequest


@checks.known_keywords
def load_ratings(
    source: Any,
    *,
    user: Choice = None,
    item: Choice = None,
    rating: Choice = None,
    timestamp: Choice = None,
    rating_scale: tuple[float, float] | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> ArrayDataset:
    """Reads ratings into a dataset for any Surprise algorithm and splitter.

    Rows with an empty rating are skipped, and a repeated pair keeps its latest rating. Both are
    counted in a warning, and in the result's `n_empty` and `n_repeats`. Anything else that is
    unreadable raises a ValueError that names the line.

    Args:
        source: The path of delimited text (plain or gzipped) or of a Parquet file, or a pandas,
            Polars or Arrow frame. Ids from text stay text; others keep their types.
        user, item, rating, timestamp: A column's name, or its position from 0. By default columns
            are found by their usual names, or are in this order if there is no header.
        rating_scale: (lowest, highest). By default, the range of the ratings.
        encoding, sep: Override what is found in the text. A `sep` of " " is any run of spaces.
        decimal: "," or ".", for text where "1,250" could be either.
        day_first: For text where 01/02/2024 could be either.
    """
    from .opening import open_source
    from .tables import rating_table, report

    if decimal is not None:
        checks.one_of("decimal mark", decimal, (",", "."))
    if sep is not None and (not isinstance(sep, str) or not sep or set(sep) & set('"\r\n')):
        raise ValueError(f"sep must be text without quotes or line breaks, got {sep!r}.")
    chosen = {"user": user, "item": item, "rating": rating, "timestamp": timestamp}
    wanted = ColumnRequest(("user", "item", "rating"), chosen, optional=("timestamp",))
    opened = open_source(source, wanted, encoding, sep)
    table, n_empty, n_repeats = rating_table(opened, decimal, day_first)
    if not len(table):
        raise ValueError(f"Found no ratings ({n_empty:,} rows have an empty one).")
    seen = float(table.ratings.min()), float(table.ratings.max())
    lowest, highest = seen if rating_scale is None else rating_scale
    if not lowest <= seen[0] <= seen[1] <= highest:
        raise ValueError(
            f"Ratings run from {seen[0]:g} to {seen[1]:g}, outside the given rating_scale "
            f"({lowest:g}, {highest:g})."
        )
    report(opened, n_empty, n_repeats)
    return ArrayDataset(table, (lowest, highest), n_empty, n_repeats)
