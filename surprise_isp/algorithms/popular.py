"""The baselines that any recommender has to beat."""

from typing import Any, ClassVar

from ..recommend.models import by_popularity
from ..recommend.ranking import PopularityRanker, Ranker
from ..runtime import checks
from ..scoring.item_means import ItemMeanEngine
from .base import Recommender
from .fitted import FittedState, Model

_SECONDS_A_DAY = 86_400


class MostPopular(Recommender):
    """Lists the most rated items that a user has not rated.

    Its estimate is the item's mean, as if the item also had five ratings at the global mean.

    Args:
        n_threads: None uses the cores that are free. It never changes a result.
        cache_mb: The most that is kept between calls. It never changes a result.
        verbose: Whether `fit` prints a line.
    """

    _SIM_DEFAULTS: ClassVar = {"name": "overlap_cosine", "user_based": False}

    @checks.known_keywords
    def __init__(
        self, *, n_threads: int | None = None, cache_mb: float = 512, verbose: bool = False
    ) -> None:
        super().__init__(None, None, n_threads, cache_mb, verbose)

    def _build_engine(self, state: FittedState) -> ItemMeanEngine:
        return ItemMeanEngine(state.model.ratings)

    def _build_ranker(self, model: Model) -> Ranker:
        return PopularityRanker(model.ratings, model.lists)


class Trending(MostPopular):
    """Lists the items that were rated most lately. The trainset must have times.

    Args:
        half_life_days: A rating of this age counts half. By default it is the one that would
            best have foretold the latest training ratings.
        n_threads: As for `MostPopular`.
        cache_mb: As for `MostPopular`.
        verbose: Whether `fit` prints a line.
    """

    @checks.known_keywords
    def __init__(
        self,
        half_life_days: float | None = None,
        *,
        n_threads: int | None = None,
        cache_mb: float = 512,
        verbose: bool = False,
    ) -> None:
        super().__init__(n_threads=n_threads, cache_mb=cache_mb, verbose=verbose)
        self.half_life_days = half_life_days
        self._own_options()

    def _own_options(self) -> dict[str, Any]:
        days = self.half_life_days
        return {"half_life_days": None if days is None else checks.positive("half_life_days", days)}

    def _learn(self, model: Model) -> None:
        times = model.ratings.times
        if times is None or not times.shared_present:
            raise ValueError(
                "Trending needs a trainset with times that end at one present. Load ratings with "
                "a time column by load_ratings, and use build_full_trainset() or TimeSplit() "
                "(--split time); random and per-user folds have no present."
            )

    def _build_ranker(self, model: Model) -> Ranker:
        timed, days = model.lists.get(use_time=True), model.options.own.get("half_life_days")
        if days is None:
            return PopularityRanker(model.ratings, model.lists, timed=timed.popular)
        picker = by_popularity(timed.data, days * _SECONDS_A_DAY)
        return PopularityRanker(model.ratings, model.lists, timed=picker)
