"""Surprise's K folds, built from arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from surprise import Dataset, model_selection
from surprise.utils import get_rng

from ..runtime.checks import whole_number
from .dataset import columns_of
from .trainset import ArrayTrainset


class KFold(model_selection.KFold):
    """Gives the same folds and inner ids as `surprise.model_selection.KFold` for the same seed."""

    def split(self, data: Dataset) -> Iterator[tuple[ArrayTrainset, list[tuple[Any, ...]]]]:
        table = columns_of(data)
        n_splits = whole_number("n_splits", self.n_splits, 2)
        if n_splits > len(table):
            raise ValueError(f"Cannot make {self.n_splits} folds of {len(table)} ratings.")
        order = np.arange(len(table), dtype=np.min_scalar_type(-len(table)))
        if self.shuffle:
            get_rng(self.random_state).shuffle(order)
        stop = 0
        for held_out in np.array_split(order, n_splits):
            start, stop = stop, stop + len(held_out)
            yield (
                table.trainset(data.reader.rating_scale, np.r_[order[:start], order[stop:]]),
                table.take(held_out).python_rows(with_timestamps=False),
            )
