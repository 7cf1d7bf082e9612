"""A table's ratings as arrays, before anything is left out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...data.columns import RatingColumns
from ...data.ids import RawId
from ...data.times import ParsedTimes, parse_times
from ...runtime.arrays import Floats
from ..detection.roles import find_columns
from ..read_options import ReadOptions
from ..table import Source, Table
from .values import read_ids, read_ratings


@dataclass(frozen=True)
class Entries:
    """A missing id is -1 and a missing rating NaN. `titles` say which column each role has."""

    columns: RatingColumns
    times: ParsedTimes | None
    source: Source
    titles: dict[str, str]


def read_entries(table: Table, wanted: ReadOptions) -> Entries:
    """From a table with a row for each rating."""
    places = find_columns(table, wanted)
    source = table.read({place: role for role, place in places.items()})

    def read_numbers() -> tuple[ParsedTimes | None, Floats | None]:
        ratings = read_ratings(source, places["rating"], wanted) if "rating" in places else None
        if "timestamp" not in places:
            return None, ratings
        column = source.columns.pop(places["timestamp"])
        if wanted.skip_bad_rows and ratings is not None:
            # What a shifted row has in place of its time says nothing of the column's format.
            column = column.take(pa.array(np.arange(len(ratings)), mask=np.isnan(ratings)))
        clock = source.columns.pop(places["clock"]) if "clock" in places else None
        return parse_times(column, wanted.time_format, wanted.day_first, clock), ratings

    # Ids keep Python busy, and the other two columns NumPy, so they go well side by side.
    with ThreadPoolExecutor(1) as pool:
        numbers = pool.submit(read_numbers)
        item_ids, items = read_ids(source, places["item"], "item", wanted.model_ids.get("item"))
        user_ids: list[RawId] = [None]
        if "user" in places:
            user_ids, users = read_ids(source, places["user"], "user", wanted.model_ids.get("user"))
        else:
            users = np.where(items < 0, -1, 0).astype(np.int32)
        times, ratings = numbers.result()
    if ratings is None:
        # Neither a blank row nor the header, which recurs where logs were joined, is a click.
        is_no_row = (users < 0) & (items < 0)
        names = [table.names[places[role]] for role in ("user", "item") if role in places]
        if table.has_header and names[0] in user_ids and names[-1] in item_ids:
            is_no_row |= (users == user_ids.index(names[0])) & (items == item_ids.index(names[-1]))
        ratings = np.where(is_no_row, np.nan, 1.0)
    pa.default_memory_pool().release_unused()
    titles = {role: table.title(place) for role, place in places.items()}
    return Entries(RatingColumns(user_ids, item_ids, users, items, ratings), times, source, titles)
