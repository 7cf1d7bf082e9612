"""Everything that the blend's features are made from, for one set of ratings."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from ..data._lists import Lists
from ..data.view import View
from ..runtime._cache import Cache
from ..runtime.arrays import Floats, Ids
from ..scoring._pools import PoolScorer
from ..scoring.engine import score_pairs
from ..similarity._kernel import Rows
from ..similarity.correlation import ShrunkCosine
from .side import Side, residuals
from .terms import Term, profiles


class TermScorer:
    """One term's measure and kernel."""

    def __init__(self, term: Term, side: Side, cache: Cache) -> None:
        self.term, self.side, self._cache = term, side, cache
        self._on_residuals = term.measure is ShrunkCosine
        view = side.of_residuals if self._on_residuals else side.of_ratings
        self._measure = term.measure(view, term.options)
        kernel = self._measure.kernel_for(side.x_residuals if self._on_residuals else side.view.x)
        kernel.set_selves(side.places)
        self._rows = Rows(kernel, cache)
        self.kernel = PoolScorer(term.pools, [], side.of_residuals.y, self._rows, side.biases)

    def for_histories(self, ratings: Lists, their_residuals: Lists) -> "TermScorer":
        rows, y_lists = self._rows, self.side.of_residuals.y
        if self.term.user_based:
            queries = their_residuals if self._on_residuals else ratings
            rows = Rows(self._measure.kernel_for(queries), self._cache)
        else:
            y_lists = self.side.among_members(their_residuals)
        sibling = copy.copy(self)
        spaces = self.kernel.spaces
        sibling.kernel = PoolScorer(self.term.pools, spaces, y_lists, rows, self.side.biases)
        return sibling


class Evidence:
    """`view` is item-based, and `unit` is the standard deviation of the ratings."""

    def __init__(self, view: View, terms: Sequence[Term], unit: float, cache: Cache) -> None:
        self.view, self.unit, self.mean = view, unit, view.baselines().mean
        self.by_user, by_item = view.y, view.x
        of_users = residuals(view, self.by_user, by_item, unit)
        of_items = residuals(view, by_item, self.by_user, unit)
        sides = Side(view, of_items, of_users, unit), Side(view.flipped(), of_users, of_items, unit)
        self.scorers = [TermScorer(term, sides[term.user_based], cache) for term in terms]
        self._fewest_of_user = int(self.by_user.sizes.min())
        self.users = self._profiles(self.by_user, by_item, self._fewest_of_user)
        self.items = self._profiles(by_item, self.by_user, 1)

    def _profiles(self, lists: Lists, company: Lists, fewest: int) -> Floats:
        biases = self.view.biases
        return profiles(lists, biases(lists), company, biases(company), fewest, self.unit)

    def for_histories(self, histories: Lists) -> "Evidence":
        theirs = residuals(self.view, histories, self.view.x, self.unit)
        sibling = copy.copy(self)
        sibling.by_user = histories
        sibling.users = self._profiles(histories, self.view.x, self._fewest_of_user)
        sibling.scorers = [scorer.for_histories(histories, theirs) for scorer in self.scorers]
        return sibling

    def sums(
        self, users: Ids, items: Ids, n_threads: int | None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each pool's weighted sums and weights, for known ids. One term is in memory at a time."""
        for scorer in self.scorers:
            results = score_pairs(scorer.kernel, *scorer.side.view.switch(users, items), n_threads)
            for column in results.T:
                yield (
                    np.ascontiguousarray(column["estimate"]),
                    np.ascontiguousarray(column["weight"]),
                )

    def sums_of_one(self, user: int, item: int) -> Iterator[tuple[float, float]]:
        for scorer in self.scorers:
            yield from scorer.kernel.sums(*scorer.side.view.switch(user, item))
