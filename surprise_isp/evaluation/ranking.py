"""Top-N lists against held-out ratings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..data.ids import RawId
from ..data.ratings import ABOVE_MARGIN
from ..recommend.records import Recommendation
from ..runtime import checks
from .outcomes import Training

# By user, the items or the `Recommendation`s, best first.
UserLists = Mapping[RawId, Sequence[Any]] | Iterable[tuple[RawId, Sequence[Any]]]


def relevant_items(testset: Iterable[Any], training: Training) -> dict[RawId, set[RawId]]:
    """By user, the held-out items that they rated above their training mean."""
    rows = list(testset)
    means = training.user_means(training.users.inner([row[0] for row in rows]))
    relevant = defaultdict(set)
    for row, mean in zip(rows, means.tolist(), strict=True):
        if row[2] > mean + ABOVE_MARGIN:
            relevant[row[0]].add(row[1])
    return dict(relevant)


def ranking_summary(
    lists: UserLists, relevant: Mapping[RawId, set[RawId]], training: Training, n: int
) -> dict[str, float]:
    """Means over the users who have a relevant item; one without a list scores 0."""
    n = checks.whole_number("n", n, 1)
    gains = [
        1 / math.log2(place + 2)
        for place in range(min(n, max(map(len, relevant.values()), default=0)))
    ]
    ideal = np.cumsum(gains).tolist()
    shown: set[RawId] = set()
    scores = {}
    for user, entries in lists.items() if isinstance(lists, Mapping) else lists:
        items = [e.item if isinstance(e, Recommendation) else e for e in entries[:n]]
        if len(set(items)) < len(items):
            raise ValueError(f"The list of user {user!r} repeats an item.")
        shown.update(items)
        if wanted := relevant.get(user):
            hits = [place for place, item in enumerate(items) if item in wanted]
            gain = sum(1 / math.log2(place + 2) for place in hits)
            scores[user] = (
                gain / ideal[min(n, len(wanted)) - 1],
                len(hits) / n,
                len(hits) / len(wanted),
            )
    ndcg, precision, recall = (
        math.fsum(each[part] for each in scores.values()) / max(1, len(relevant))
        for part in range(3)
    )
    coverage = len(shown & training.items.inner_of.keys()) / len(training.items)
    return {"ndcg": ndcg, "precision_at_n": precision, "recall_at_n": recall, "coverage": coverage}
