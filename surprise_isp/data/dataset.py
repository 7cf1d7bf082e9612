"""A Surprise dataset on arrays."""

from functools import cached_property
from typing import Any

from surprise import Dataset, Reader
from surprise.dataset import DatasetAutoFolds

from .columns import ListedColumns, RatingColumns
from .trainset import ArrayTrainset


class ArrayDataset(DatasetAutoFolds):
    """Works with every Surprise algorithm and splitter; `raw_ratings` is built on first use."""

    def __init__(
        self,
        table: RatingColumns,
        rating_scale: tuple[float, float],
        n_empty: int = 0,
        n_repeats: int = 0,
    ) -> None:
        Dataset.__init__(self, Reader(rating_scale=rating_scale))
        self.has_been_split = False
        self._table = table
        # Rows of the source that were left out.
        self.n_empty, self.n_repeats = n_empty, n_repeats

    @cached_property
    def raw_ratings(self) -> list[tuple[Any, ...]]:
        return self._table.python_rows(with_timestamps=True)

    def build_full_trainset(self) -> ArrayTrainset:
        return columns_of(self).trainset(self.reader.rating_scale, None, present="shared")


def columns_of(data: Dataset) -> RatingColumns:
    """Any dataset's ratings. Once `raw_ratings` exists it is the source, as users reorder it."""
    if "raw_ratings" not in getattr(data, "__dict__", ()) and isinstance(data, ArrayDataset):
        return data._table
    if not hasattr(data, "raw_ratings"):
        raise TypeError(f"Expected a Surprise Dataset with raw_ratings, got {type(data).__name__}.")
    problem = data._table.time_problem if isinstance(data, ArrayDataset) else ""
    return ListedColumns(list(data.raw_ratings), problem)


def describe(data: Dataset) -> str:
    table = columns_of(data)
    lowest, highest = data.reader.rating_scale
    return (
        f"{len(table):,} ratings, {len(table.user_ids):,} users, {len(table.item_ids):,} items, "
        f"scale {lowest:g} to {highest:g}"
    )
