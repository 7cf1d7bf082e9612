"""Everything that the blend's features are made from, for one set of ratings."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from ..data._csr import CSR
from ..data.oriented import OrientedRatings, Side
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Floats, Ids
from ..scoring._pools import PoolScorer
from ..scoring.engine import score_pairs
from ..similarity._kernel import RowCache
from ..similarity.correlation import ShrunkCosine
from .panel import NeighbourPanel, residuals
from .terms import TermSpec, profiles


class TermScorer:
    """One term's measure and kernel."""

    def __init__(self, term: TermSpec, panel: NeighbourPanel, cache: CacheBudget) -> None:
        self.term, self.panel, self._cache = term, panel, cache
        self._on_residuals = term.measure is ShrunkCosine
        oriented = panel.of_residuals if self._on_residuals else panel.of_ratings
        self._measure = term.measure(oriented, term.options)
        queries = panel.x_residuals if self._on_residuals else panel.oriented.x
        kernel = self._measure.kernel_for(oriented.history_side(queries))
        kernel.set_selves(panel.places)
        self._rows = RowCache(kernel, cache)
        self.kernel = PoolScorer(term.pools, [], panel.of_residuals.y, self._rows, panel.biases)

    def for_histories(self, ratings: CSR, their_residuals: CSR) -> "TermScorer":
        rows, y_ratings = self._rows, self.panel.of_residuals.y
        if self.term.user_based:
            queries = their_residuals if self._on_residuals else ratings
            rows = RowCache(
                self._measure.kernel_for(self.panel.oriented.history_side(queries)), self._cache
            )
        else:
            y_ratings = self.panel.among_members(their_residuals)
        sibling = copy.copy(self)
        scratches = self.kernel.scratches
        sibling.kernel = PoolScorer(self.term.pools, scratches, y_ratings, rows, self.panel.biases)
        return sibling


class FeatureSource:
    """`oriented` is item-based, and `unit` is the standard deviation of the ratings."""

    def __init__(
        self, oriented: OrientedRatings, terms: Sequence[TermSpec], unit: float, cache: CacheBudget
    ) -> None:
        self.oriented, self.unit, self.mean = oriented, unit, oriented.baselines().mean
        self.user_side, items = oriented.y_side, oriented.x_side
        of_users = residuals(oriented, self.user_side, items, unit)
        of_items = residuals(oriented, items, self.user_side, unit)
        sides = (
            NeighbourPanel(oriented, of_items, of_users, unit),
            NeighbourPanel(oriented.flipped(), of_users, of_items, unit),
        )
        self.scorers = [TermScorer(term, sides[term.user_based], cache) for term in terms]
        self._fewest_of_user = int(oriented.y.sizes.min())
        self.users = self._profiles(self.user_side, items, self._fewest_of_user)
        self.items = self._profiles(items, self.user_side, 1)

    def _profiles(self, side: Side, company: Side, fewest: int) -> Floats:
        both = side.ratings, side.biases(), company.ratings, company.biases()
        return profiles(*both, fewest, self.unit)

    def for_histories(self, histories: CSR) -> "FeatureSource":
        sibling, items = copy.copy(self), self.oriented.x_side
        sibling.user_side = self.oriented.history_side(histories)
        theirs = residuals(self.oriented, sibling.user_side, items, self.unit)
        sibling.users = self._profiles(sibling.user_side, items, self._fewest_of_user)
        sibling.scorers = [scorer.for_histories(histories, theirs) for scorer in self.scorers]
        return sibling

    def sums(
        self, users: Ids, items: Ids, n_threads: int | None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each pool's weighted sums and weights, for known ids. One term is in memory at a time."""
        for scorer in self.scorers:
            results = score_pairs(
                scorer.kernel, *scorer.panel.oriented.switch(users, items), n_threads
            )
            for column in results.T:
                yield (
                    np.ascontiguousarray(column["estimate"]),
                    np.ascontiguousarray(column["weight"]),
                )

    def sums_of_one(self, user: int, item: int) -> Iterator[tuple[float, float]]:
        for scorer in self.scorers:
            yield from scorer.kernel.sums(*scorer.panel.oriented.switch(user, item))
