"""From a source to a dataset, with the checks that need all of its ratings."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.dataset import ArrayDataset, Origin
from ..runtime.checks import warn
from .cleaning.entries import read_entries
from .cleaning.filtering import clean
from .cleaning.matrix import read_matrix
from .cleaning.strays import find_stray, is_constant_per_item
from .formats.opening import open_table
from .read_options import ReadOptions


def read_dataset(
    source: Any, wanted: ReadOptions, scale: tuple[float, float] | None
) -> ArrayDataset:
    with open_table(source, wanted) as table:
        if hasattr(source, "tocoo"):
            wanted = replace(wanted, layout="long")
        entries = (read_matrix if wanted.is_matrix else read_entries)(table, wanted)
        cleaned = clean(entries, wanted)
        ratings, notes = cleaned.columns.ratings, table.notes + cleaned.notes
        if not len(ratings):
            raise ValueError(" ".join([f"{table.name}: found no ratings.", *notes]))
        guessed = wanted.chosen["rating"] is None and not wanted.is_matrix
        if guessed and is_constant_per_item(cleaned.columns):
            problem = f"{entries.titles['rating']} is the same for all users of an item"
            if len(table.names) > len(entries.titles):
                raise table.refusal(f"{problem}, so it is no rating.", wanted.advice())
            notes.append(f"The rating {problem}. Is it an average?")

    def refusal(value: float, problem: str, keeping: str) -> ValueError:
        flags = ratings == value
        return entries.source.error(
            np.flatnonzero(cleaned.kept)[flags.argmax()],
            f"the rating {value:g} ({flags.sum():,} of {len(ratings):,}) {problem}. If it means "
            f'"not rated" or is a mistake, give unrated={value:g} (--unrated {value:g}). If it is '
            f"a rating, {keeping}.",
        )

    least, most = float(ratings.min()), float(ratings.max())
    if scale is None and (stray := find_stray(ratings)):
        raise refusal(
            *stray, f"give rating_scale=({least:g}, {most:g}) (--scale {least:g} {most:g})"
        )
    lowest, highest = (least, most) if scale is None else scale
    if not lowest <= least <= most <= highest:
        problem = (
            f"makes the ratings run from {least:g} to {most:g}, outside the given rating_scale "
            f"({lowest:g}, {highest:g})"
        )
        raise refusal(least if least < lowest else most, problem, "widen the scale")
    for note in notes:
        warn(note)
    return ArrayDataset(
        cleaned.columns,
        (lowest, highest),
        cleaned.n_empty,
        cleaned.n_repeats,
        cleaned.n_unrated,
        Origin(entries.titles, assumed=not (table.has_header or wanted.is_matrix)),
    )
