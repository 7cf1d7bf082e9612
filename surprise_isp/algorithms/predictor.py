"""Surprise's calls for predictions, and their batched forms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from surprise import AlgoBase, Prediction, PredictionImpossible

from ..data.ids import RawId, as_list, checked_inner_id
from ..data.ratings import Ratings
from ..runtime.arrays import Floats, Ids
from ..runtime.checks import warn
from ..scoring.engine import Engine, Results
from ._predictions import all_details, details_of, make_predictions, reason_for
from .fitting import Fittable
from .state import FittedState, Model


class Predictor(Fittable):
    def default_prediction(self) -> float:
        """What `predict` gives where a prediction is impossible: the global mean."""
        return self.fitted_state.model.ratings.mean

    def estimate(self, u: Any, i: Any) -> tuple[float, dict[str, Any]]:
        """The unclipped estimate for inner ids, and its details."""
        state = self.fitted_state
        ratings, engine = state.model.ratings, self._engine(state)
        estimate, used, substituted = engine.score_one(
            checked_inner_id(u, ratings.by_user.n_rows), checked_inner_id(i, ratings.by_item.n_rows)
        )
        if estimate != estimate:
            raise PredictionImpossible(reason_for(used))
        return estimate, details_of(used, substituted, engine.reports_substitutes)

    def predict(
        self,
        uid: RawId,
        iid: RawId,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
    ) -> Prediction:
        """Surprise's `predict`, for raw ids."""
        state = self.fitted_state
        ratings = state.model.ratings
        user, item = ratings.users.inner_of.get(uid, -1), ratings.items.inner_of.get(iid, -1)
        if user < 0 or item < 0:
            _point_out_id_types(state.model, uid, iid)
        if verbose or self._overrides("estimate", "default_prediction"):
            return super().predict(uid, iid, r_ui, clip, verbose)
        engine = self._engine(state)
        estimate, used, substituted = engine.score_one(user, item)
        details = all_details(estimate, used, substituted, engine.reports_substitutes)
        if estimate != estimate:
            estimate = ratings.mean
        if clip:
            lowest, highest = state.scale
            estimate = max(lowest, min(highest, estimate))
        return Prediction(uid, iid, r_ui, estimate, details)

    def test(self, testset: Iterable[Any], verbose: bool = False) -> list[Prediction]:
        """What `predict` returns for each (user, item, rating), computed as one batch."""
        state, rows = self.fitted_state, testset if type(testset) is list else list(testset)
        users, items = state.model.ratings.inner_pairs(rows)
        if verbose or self._predicts_its_own_way():
            predictions: list[Prediction] = super().test(rows, verbose)
            return predictions
        engine = self._engine(state)
        return as_predictions(state, engine, rows, engine.score(users, items, self.n_threads)[:, 0])

    def predict_many(
        self,
        users: Iterable[RawId],
        items: Iterable[RawId],
        *,
        clip: bool = True,
        nan_if_impossible: bool = False,
    ) -> Floats:
        """The estimates of `predict` for two equally long sequences of raw ids."""
        state = self.fitted_state
        raw_users, raw_items = as_list("users", users), as_list("items", items)
        inner_users, inner_items = state.model.ratings.inner_columns(raw_users, raw_items)
        if self._predicts_its_own_way():
            return predict_each(self, raw_users, raw_items, clip, nan_if_impossible)
        results = self._engine(state).score(inner_users, inner_items, self.n_threads)[:, 0]
        return _finish(state, results["estimate"], clip, nan_if_impossible)

    def _predicts_its_own_way(self) -> bool:
        return self._overrides("estimate", "predict", "default_prediction")


def _point_out_id_types(model: Model, user: RawId, item: RawId) -> None:
    """Once per model, since a loop may predict millions of pairs."""
    if "id types" not in model.warned_about:
        sides = (model.ratings.users, user), (model.ratings.items, item)
        if hint := "".join(ids.type_hint([raw]) for ids, raw in sides if raw not in ids.inner_of):
            model.warned_about.add("id types")
            warn(hint.strip())


def predict_each(
    algo: AlgoBase, users: list[RawId], items: list[RawId], clip: bool, nan_if_impossible: bool
) -> Floats:
    """`predict_many` for any algorithm, pair by pair."""
    predictions = (algo.predict(u, i, clip=clip) for u, i in zip(users, items, strict=True))
    estimates = (
        np.nan if nan_if_impossible and p.details["was_impossible"] else p.est for p in predictions
    )
    return np.fromiter(estimates, np.float64, len(users))


def estimates_by_predict(algo: AlgoBase, ratings: Ratings, users: Ids, items: Ids) -> Floats:
    return predict_each(algo, ratings.users.take(users), ratings.items.take(items), False, False)


def unclipped_estimates(
    state: FittedState, engine: Engine, n_threads: int | None, users: Ids, items: Ids
) -> Floats:
    return _finish(state, engine.score(users, items, n_threads)["estimate"][:, 0], False, False)


def as_predictions(
    state: FittedState, engine: Engine, rows: list[Any], results: Results
) -> list[Prediction]:
    estimates = _finish(state, results["estimate"], clip=True, nan_if_impossible=False)
    return make_predictions(rows, results, estimates, engine.reports_substitutes)


def _finish(state: FittedState, estimates: Floats, clip: bool, nan_if_impossible: bool) -> Floats:
    final = np.array(estimates)
    if not nan_if_impossible:
        final[np.isnan(final)] = state.model.ratings.mean
    return final.clip(*state.scale, out=final) if clip else final
