"""The methods for lists, for any algorithm that can supply a `Lister`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from ..data.ids import RawId
from .lister import Lister
from .records import Recommendation
from .requests import History, Items, read_history


class ListMethods(ABC):
    @abstractmethod
    def lister(self) -> Lister:
        """The model as it is now, for making lists."""

    @abstractmethod
    def compact_copy(self) -> "ListMethods":
        """A copy that gives the same lists, and is quick to send to another process."""

    def recommend(
        self,
        user: RawId = None,
        n: int = 10,
        *,
        history: History | None = None,
        candidates: Items | None = None,
        exclude: Items | None = None,
        rank_by: str = "relevance",
        min_ratings: int | None = None,
    ) -> list[Recommendation]:
        """Up to n items that the user has not rated, best first.

        Equal scores go to the item with more ratings, and then to the one seen first in training.

        Args:
            user: An unknown one gets well-liked popular items, with `personalized` False.
            history: {item: rating} of someone outside the trainset, in place of `user`.
            candidates: The only items that may be listed.
            exclude: Items that may not be listed. Both take ids, or an earlier list.
            rank_by: "relevance" is the chance of picking the item times the chance of liking it.
                "estimate" is the unclipped estimate.
            min_ratings: The fewest ratings that a listed item may have; by default 1 for
                "relevance" and 5 for "estimate".
        """
        lister = self.lister()
        ratings = lister.ranker.ratings
        request = lister.request(n, candidates, exclude, rank_by, min_ratings)
        if (row := read_history(ratings, user, history)) is not None:
            return lister.for_history(request, row).lists(ratings.items)[0]
        ratings.users.find(user)
        return lister.for_users(request, [user]).lists(ratings.items)[0]

    def recommend_all(
        self,
        n: int = 10,
        users: Iterable[RawId] | None = None,
        *,
        candidates: Items | None = None,
        exclude: Items | None = None,
        rank_by: str = "relevance",
        min_ratings: int | None = None,
        progress: bool = False,
    ) -> Iterator[tuple[RawId, list[Recommendation]]]:
        """Yields (user, what `recommend` gives) for those users or for all, in bounded memory."""
        lister = self.lister()
        request = lister.request(n, candidates, exclude, rank_by, min_ratings)
        items = lister.ranker.ratings.items
        batches = lister.batches(request, lister.chosen_users(users), progress)
        return (
            pair for each in batches for pair in zip(each.users, each.lists(items), strict=True)
        )
