"""A model after a change of its ratings."""

from typing import Any

from ..data.changes import Change, changed
from ..data.ratings import Ratings
from .batches import read_batch, read_removals
from .fitted import Model


def read_change(old: Ratings, source: Any, removals: Any, n_threads: int | None) -> Change:
    batch = read_batch(old, source)
    return changed(old, read_removals(old, *removals), batch, n_threads)


def updated_model(old: Model, change: Change, relearn: bool, n_threads: int | None) -> Model:
    """What is to be learned afresh is left out."""
    if relearn:
        return Model(change.ratings, old.options)
    lists = {
        timed: each.after(change, len(old.ratings.items), timed, n_threads)
        for timed, each in old.lists.learned().items()
    }
    model = Model(change.ratings, old.options, learned_lists=lists)
    return model.with_learned(old.learned and old.learned.after(change, model.oriented, n_threads))
