"""What every algorithm offers beyond Surprise's interface, on raw ids."""

import copy
import math
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from ..data._csr import CSR
from ..data.ids import RawId
from ..data.trainset import ArrayTrainset
from ..recommend._top import named_pairs
from ..recommend.liking import BY_ITEM_BIAS, Liking
from ..recommend.lister import Lister, MeasureName
from ..recommend.methods import ListMethods
from ..recommend.ranking import Estimator, Ranker
from ..recommend.records import Explanation, Similar, Term
from ..recommend.requests import History, read_history
from ..recommend.similar import find_all, nearest_by
from ..runtime import checks
from ..runtime.lazy import built_once
from ..scoring.engine import Engine
from ..similarity.measure import Measure
from ..similarity.registry import MeasureChoice
from . import attributes
from .predictor import estimates_by_predict, unclipped_estimates
from .saving import Saveable
from .state import FittedState, Model


class Recommender(Saveable, ListMethods):
    """The base class of our algorithms: a Surprise `AlgoBase` that also has these methods."""

    _LIKING: ClassVar[Liking] = BY_ITEM_BIAS

    def _build_ranker(self, model: Model) -> Ranker:
        return Ranker(model.ratings, model.lists, self._LIKING)

    def lister(self) -> Lister:
        state, n_threads = self.fitted_state, self.n_threads
        if self._predicts_its_own_way():
            # The copy keeps this state, whatever happens to the original.
            estimate = partial(estimates_by_predict, copy.copy(self), state.model.ratings)
        else:
            estimate = partial(unclipped_estimates, state, self._engine(state), n_threads)

        def for_histories(histories: CSR) -> Estimator:
            engine = self._own_engine(state, "A history").for_histories(histories)
            return partial(unclipped_estimates, state, engine, n_threads)

        ranker = built_once(
            state.model.rankers, type(self), partial(self._build_ranker, state.model)
        )
        item_measure = partial(self._measure, state, False)
        return Lister(ranker, estimate, for_histories, state.scale, n_threads, item_measure)

    def compact_copy(self) -> "Recommender":
        """Surprise's own trainset would be many times larger than the model."""
        compact, state = copy.copy(self), self.fitted_state
        trainset = ArrayTrainset(state.model.ratings)
        trainset.rating_scale = state.scale
        compact.fitted_state = replace(state, trainset=trainset)
        return compact

    def _own_engine(self, state: FittedState, purpose: str) -> Engine:
        if self._predicts_its_own_way():
            raise ValueError(
                f"{purpose} needs our own rule, which {type(self).__name__} overrides."
            )
        return self._engine(state)

    def explain(self, user: RawId, item: RawId, *, history: History | None = None) -> Explanation:
        """An estimate, as a base and one term per neighbour. With a history, `user` is None."""
        state = self.fitted_state
        ratings, engine = state.model.ratings, self._own_engine(state, "explain")
        inner_user, inner_item = ratings.users.find(user), ratings.items.find(item)
        if (row := read_history(ratings, user, history)) is not None:
            engine, inner_user = engine.for_histories(row.ratings), 0
        unclipped, base, contributions = engine.trace(inner_user, inner_item)
        if impossible := math.isnan(unclipped):
            unclipped = base = ratings.mean
        terms = []
        for each in sorted(contributions, key=lambda each: -abs(each.amount)):
            ids = ratings.users if each.is_user else ratings.items
            source = each.similarity, each.rating, each.substituted, ids.kind, each.measure
            terms.append(Term(each.amount, ids.raw[each.neighbour], *source))
        estimate = float(np.clip(unclipped, *state.scale))
        return Explanation(user, item, estimate, unclipped, base, terms, impossible)

    def similar_users(
        self, user: RawId, n: int = 10, *, measure: MeasureName = None
    ) -> list[Similar]:
        """Up to n users with a positive similarity, by the model's measure or the one named."""
        state = self.fitted_state
        users, n = state.model.ratings.users, checks.whole_number("n", n, 1)
        n, query = min(n, len(users)), np.array([users.require(user)], np.int32)
        found = find_all(nearest_by(self._measure(state, True, measure), n, None, 1), query, n, 1)
        return next(named_pairs(Similar, users.raw, *found))

    def _other_side_measure(self, model: Model) -> MeasureChoice:
        """The measure for the side that the model does not compare."""
        return model.options.measure

    def _measure(self, state: FittedState, of_users: bool, name: MeasureName) -> Measure:
        model = state.model
        if name is not None and name != "own":
            return model.other_measure(of_users, MeasureChoice.parse_named(name, "measure"))
        if of_users != model.options.user_based:
            return model.other_measure(of_users, self._other_side_measure(model))
        return attributes.measure_of(state)
