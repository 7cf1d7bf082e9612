"""Every user's recommendations as a table, from this machine or from a Dask cluster."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from .algorithms.listing import Block, make_request
from .algorithms.recommender import Recommender
from .data.ids import IdMap, RawId
from .data.trainset import ArrayTrainset
from .recommend.ranking import Request
from .runtime import cluster
from .runtime.files import StrPath, new_folder
from .runtime.progress import progress_bar
from .writing import Columns, write_table

Titles = Mapping[RawId, str]


def with_titles(columns: Columns, titles: Titles | None) -> Columns:
    """Adds a title column after the item column."""
    if titles is None:
        return columns
    entries = list(columns.items())
    titled = ("title", [titles.get(item, "") for item in columns["item"]])
    entries.insert(list(columns).index("item") + 1, titled)
    return dict(entries)


def _columns(block: Block, items: IdMap) -> Columns:
    listed = block.ranked.items >= 0
    rows, places = np.nonzero(listed)
    return {
        "user": [block.users[row] for row in rows.tolist()],
        "rank": (places + 1).tolist(),
        "item": items.take(block.ranked.items[listed]),
        "score": block.ranked.scores[listed].tolist(),
        "estimate": block.ranked.estimates[listed].tolist(),
        "personalized": np.array(block.personalized, np.bool_)[rows].tolist(),
    }


def _block_of(job: tuple[Recommender, Request], users: list[RawId]) -> Block:
    algo, request = job
    return algo._block(request, users)


def recommendation_batches(
    algo: Recommender,
    n: int,
    users: Iterable[RawId] | None,
    client: Any,
    progress: bool,
    **options: Any,
) -> Iterator[Columns]:
    """One row per recommendation, with the users in order. There is always a batch."""
    request = make_request(algo._model, algo.n_threads, n, **options)
    chosen, size = algo._chosen_users(users), request.users_at_once
    if client is None:
        run: Any = partial(map, partial(_block_of, (algo, request)))
    else:
        # Surprise's own trainset would be many times larger than the model.
        compact = copy.copy(algo)
        compact.trainset = ArrayTrainset(algo._model.ratings)
        run = partial(cluster.map_with_shared, client, _block_of, (compact, request))
        size = min(size, len(chosen) // (4 * cluster.n_slots(client)) + 1)
    with progress_bar(progress, len(chosen), "user") as advance:
        for block in run(
            chosen[start : start + size] for start in range(0, len(chosen) or 1, size)
        ):
            yield _columns(block, algo._model.ratings.items)
            advance(len(block.users))


def write_recommendations(
    algo: Recommender,
    folder: StrPath,
    n: int = 10,
    users: Iterable[RawId] | None = None,
    *,
    client: Any = None,
    titles: Titles | None = None,
    progress: bool = False,
    **options: Any,
) -> None:
    """Writes what `recommend_all` yields to a new folder of Parquet files.

    The folder appears, with a `_SUCCESS` file in it, only once every part is written.

    Args:
        client: A `distributed.Client` to spread the users over. The parts are written here, so
            its workers need no shared file system.
        titles: Names for the items, to put in a column of their own.
        options: `candidates`, `exclude`, `rank_by` and `min_ratings`, as for `recommend`.
    """
    with new_folder(folder) as unfinished:
        batches = recommendation_batches(algo, n, users, client, progress, **options)
        n_parts = 0
        for columns in batches:
            # A part without rows has no types, so one is kept only if no other follows.
            if columns["user"] or n_parts == 0:
                path = unfinished / f"part-{n_parts:06}.parquet"
                write_table(path, [with_titles(columns, titles)])
                n_parts += bool(columns["user"])
        (unfinished / "_SUCCESS").touch()
