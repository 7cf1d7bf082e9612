"""Adds ratings to a fitted model and removes them, while it keeps serving."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from ..data.changes import Change, changed
from ..data.ids import RawId
from ..data.trainset import ArrayTrainset
from ..runtime import checks
from ..runtime.forking import ProcessLock
from ..runtime.threads import run_together
from . import attributes
from .batches import read_batch, read_removals
from .predictor import Predictor
from .state import FittedState, Model

_Self = TypeVar("_Self", bound="Updatable")


class Updatable(Predictor):
    def _fold_in(self, learned: Any, model: Model, change: Change) -> Any:
        """`Model.learned` after the change, without learning afresh."""
        return learned

    def _relearn(self, learned: Any, model: Model) -> Any:
        return learned

    def update(
        self: _Self,
        ratings: Any = None,
        *,
        remove_users: Iterable[RawId] = (),
        remove_items: Iterable[RawId] = (),
        remove_ratings: Iterable[tuple[RawId, RawId]] = (),
        relearn: bool = False,
    ) -> _Self:
        """Removes what is named, then adds `ratings` after all the others. Returns the model.

        It is all or nothing. Other threads keep serving, and each call sees the old model or the
        new one. The trainset that was fitted is left unchanged; `trainset` becomes a new one.

        Args:
            ratings: Anything that `load_ratings` takes or returns. Users and items may be new, and
                a new rating of a pair replaces the old one.
            remove_users, remove_items: Ids that go, with all their ratings.
            remove_ratings: (user, item) pairs that go.
            relearn: Learns `ISPPlus` and the model behind lists afresh. By default they only take
                the change in, which is much quicker.
        """
        relearn = checks.flag("relearn", relearn)
        with self.__dict__.setdefault("_updating", ProcessLock()):
            state = self.fitted_state
            old = state.model.ratings
            batch = read_batch(old, ratings)
            removed = read_removals(old, remove_users, remove_items, remove_ratings)
            if not (len(batch) or len(removed[0]) or relearn):
                return self
            fits_its_own_way = self._overrides("fit", "compute_baselines", "compute_similarities")
            if not fits_its_own_way and (edited := attributes.changed(state)):
                raise ValueError(
                    f"Cannot update: .{edited[0]} was assigned or edited, and would not suit the "
                    "new ratings. Fit again, and then repeat the edit."
                )
            change = changed(old, removed, batch, self.n_threads)
            trainset = ArrayTrainset(change.ratings)
            if fits_its_own_way:
                self.fit(trainset)
            else:
                trainset.rating_scale = state.scale
                self._adopt(self._updated(state.model, trainset, change, relearn))
        return self

    def _updated(
        self, old: Model, trainset: ArrayTrainset, change: Change, relearn: bool
    ) -> FittedState:
        in_use = old.lists.learned()
        lists = {
            timed: each.after(change, len(old.ratings.items), timed, self.n_threads)
            for timed, each in in_use.items()
            if not relearn
        }
        model = Model(change.ratings, old.options, learned_lists=lists)
        learned = (
            self._relearn(old.learned, model)
            if relearn
            else self._fold_in(old.learned, model, change)
        )
        state = self._state_of(trainset, model, learned)

        def prepare_lists() -> None:
            for timed in in_use:
                state.model.lists.get(timed).personal(self.n_threads)

        # Threads that serve must not be left to wait for either of these.
        tasks: list[Callable[[], object]] = [partial(self._engine, state), prepare_lists]
        run_together(tasks, self.n_threads)
        return state
