"""What every algorithm offers beyond Surprise's interface, on raw ids."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..data._csr import CSR
from ..data.ids import RawId, as_list
from ..recommend.ranking import Ranked, Request
from ..recommend.records import Explanation, Recommendation, Similar, Term
from ..runtime import checks
from ..runtime.arrays import Floats, Ids
from ..runtime.files import StrPath
from ..runtime.progress import progress_bar
from ..scoring.engine import Engine
from ..similarity.registry import MeasureChoice
from .base import Predictor
from .listing import Block, make_request, read_history
from .model_file import save_model

MeasureName = str | Mapping[str, Any] | None


class Recommender(Predictor):
    def recommend(
        self,
        user: RawId = None,
        n: int = 10,
        *,
        history: Mapping[RawId, float] | None = None,
        candidates: Iterable[RawId] | None = None,
        exclude: Iterable[RawId] | None = None,
        rank_by: str = "relevance",
        min_ratings: int | None = None,
    ) -> list[Recommendation]:
        """Up to n items that the user has not rated, best first.

        Equal scores go to the item with more ratings, and then to the one seen first in training.

        Args:
            user: An unknown one gets well-liked popular items, with `personalized` False.
            history: {item: rating} of someone outside the trainset, in place of `user`.
            candidates: The only items that may be listed.
            exclude: Items that may not be listed.
            rank_by: "relevance" is the chance of picking the item times the chance of liking it.
                "estimate" is the unclipped estimate.
            min_ratings: The fewest ratings that a listed item may have; by default 1 for
                "relevance" and 5 for "estimate".
        """
        model = self._model
        request = make_request(model, self.n_threads, n, candidates, exclude, rank_by, min_ratings)
        lists = None if history is None else read_history(model.ratings, user, history)
        if lists is None:
            model.ratings.users.find(user)
            block = self._block(request, [user])
        else:
            estimate = partial(self._estimates, self._history_engine(lists))
            block = Block(
                [None], [True], model.ranker.rank(request, lists, np.zeros(1, np.int32), estimate)
            )
        return block.lists(model.ratings.items)[0]

    def recommend_all(
        self,
        n: int = 10,
        users: Iterable[RawId] | None = None,
        *,
        candidates: Iterable[RawId] | None = None,
        exclude: Iterable[RawId] | None = None,
        rank_by: str = "relevance",
        min_ratings: int | None = None,
        progress: bool = False,
    ) -> Iterator[tuple[RawId, list[Recommendation]]]:
        """Yields (user, what `recommend` gives) for those users or for all, in bounded memory."""
        model = self._model
        request = make_request(model, self.n_threads, n, candidates, exclude, rank_by, min_ratings)
        blocks = self._blocks(request, self._chosen_users(users), progress)
        items = model.ratings.items
        return (
            pair for block in blocks for pair in zip(block.users, block.lists(items), strict=True)
        )

    def _chosen_users(self, users: Iterable[RawId] | None) -> list[RawId]:
        ids = self._model.ratings.users
        if users is None:
            return ids.raw
        chosen = list(as_list("users", users))
        if complaint := ids.mostly_unknown(ids.inner(chosen), chosen.__getitem__):
            checks.warn(f"{complaint}They get popular items.")
        return chosen

    def _blocks(self, request: Request, users: list[RawId], progress: bool) -> Iterator[Block]:
        model = self._model
        with progress_bar(progress, len(users), "user") as advance:
            for start in range(0, len(users), request.users_at_once):
                if self._model.ratings is not model.ratings:
                    raise RuntimeError("The model was refitted while its lists were being read.")
                block = self._block(request, users[start : start + request.users_at_once])
                yield block
                advance(len(block.users))

    def _block(self, request: Request, users: list[RawId]) -> Block:
        ratings, ranker = self._model.ratings, self._model.ranker
        inner = ratings.users.inner(users)
        known = inner >= 0
        ranked = Ranked.empty(len(users), request.n)
        if known.any():
            estimate = partial(
                self._estimates, None if self._predicts_its_own_way() else self._engine
            )
            ranked.put(known, ranker.rank(request, ratings.by_user, inner[known], estimate))
        if not known.all():
            ranked.put(~known, ranker.for_strangers(request))
        return Block(users, known.tolist(), ranked)

    def _estimates(self, engine: Engine | None, users: Ids, items: Ids) -> Floats:
        """Without an engine, from the subclass's own `predict`."""
        if engine is None:
            ratings = self._model.ratings
            return self._predict_each(
                ratings.users.take(users), ratings.items.take(items), False, False
            )
        return self._finish(
            engine.score(users, items, self.n_threads)["estimate"][:, 0], False, False
        )

    def _own_engine(self, purpose: str) -> Engine:
        if self._predicts_its_own_way():
            raise ValueError(
                f"{purpose} needs our own rule, which {type(self).__name__} overrides."
            )
        return self._engine

    def _history_engine(self, history: CSR) -> Engine:
        engine, model = self._own_engine("A history"), self._model
        if model.user_based and model.matrix is not None and not model.has_own_matrix():
            engine = self._build_engine(model.computed_measure)
        return engine.for_histories(history)

    def explain(
        self, user: RawId, item: RawId, *, history: Mapping[RawId, float] | None = None
    ) -> Explanation:
        """An estimate, as a base and one term per neighbour. With a history, `user` is None."""
        ratings, engine = self._model.ratings, self._own_engine("explain")
        inner_user, inner_item = ratings.users.find(user), ratings.items.find(item)
        if history is not None and (lists := read_history(ratings, user, history)) is not None:
            engine, inner_user = self._history_engine(lists), 0
        unclipped, base, reasons = engine.trace(inner_user, inner_item)
        if impossible := math.isnan(unclipped):
            unclipped = base = self.default_prediction()
        terms = []
        for reason in sorted(reasons, key=lambda reason: -abs(reason.contribution)):
            ids = ratings.users if reason.is_user else ratings.items
            evidence = reason.similarity, reason.rating, reason.substituted
            terms.append(
                Term(
                    reason.contribution,
                    ids.raw[reason.neighbour],
                    *evidence,
                    ids.kind,
                    reason.measure,
                )
            )
        estimate = float(np.clip(unclipped, *self.trainset.rating_scale))
        return Explanation(user, item, estimate, unclipped, base, terms, impossible)

    def similar_items(
        self, item: RawId, n: int = 10, *, measure: MeasureName = None
    ) -> list[Similar]:
        """Up to n items with a positive similarity, by the model's measure or the one named.

        The KL measures find items that are received alike, not items alike in content;
        "overlap_cosine" and "pearson_baseline" find the latter.
        """
        return self._similar(False, item, n, measure)

    def similar_users(
        self, user: RawId, n: int = 10, *, measure: MeasureName = None
    ) -> list[Similar]:
        """Up to n users with a positive similarity, by the model's measure or the one named."""
        return self._similar(True, user, n, measure)

    def _other_side_choice(self) -> MeasureChoice:
        """The measure for the side that the model does not compare."""
        return self._model.choice

    def _similar(self, of_users: bool, raw: RawId, n: int, name: MeasureName) -> list[Similar]:
        model = self._model
        ids = model.ratings.users if of_users else model.ratings.items
        inner, n = ids.require(raw), checks.whole_number("n", n, 1)
        if name is not None:
            measure = model.other_measure(of_users, MeasureChoice.parse_named(name, "measure"))
        elif of_users != model.user_based:
            measure = model.other_measure(of_users, self._other_side_choice())
        else:
            measure = model.measure()
        found = zip(*measure.nearest(inner, n), strict=True)
        return [
            Similar(ids.raw[x], similarity) for x, similarity in found if round(similarity, 12) > 0
        ]

    def save(self, path: StrPath) -> None:
        """Writes one file, atomically, for `surprise_isp.load`. It holds the training ratings."""
        save_model(self, path)
