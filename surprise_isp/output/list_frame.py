"""Every user's recommendations as a pandas frame."""

from collections.abc import Iterable
from typing import Any

from ..data.ids import RawId
from ..recommend.methods import ListMethods
from ..runtime.optional import import_pandas
from .lists import Titles, recommendation_batches, with_titles

_TYPES = {"rank": "int64", "score": "float64", "estimate": "float64", "personalized": "bool"}


def recommendation_frame(
    algo: ListMethods,
    n: int = 10,
    users: Iterable[RawId] | None = None,
    *,
    client: Any = None,
    titles: Titles | None = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """What `recommend_all` yields, as a row per user and rank. Ids keep their types.

    The columns are user, rank, item, score, estimate and personalized, and the arguments are those
    of `write_recommendations`.
    """
    pandas = import_pandas()
    if not isinstance(algo, ListMethods):
        raise TypeError(
            f"{type(algo).__name__} has no lists. Fit one of our algorithms, or with_lists(algo)."
        )
    batches = recommendation_batches(algo, n, users, client, progress, **options)
    frames = [pandas.DataFrame(with_titles(columns, titles)).astype(_TYPES) for columns in batches]
    # A frame without rows has no types for the ids, and would spoil those of the others.
    return pandas.concat([each for each in frames if len(each)] or frames[:1], ignore_index=True)
