"""Learns the settings of lists: a smaller model is asked to find ratings that it was not shown."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ..data._csr import CSR
from ..data.ratings import ABOVE_MARGIN
from ..runtime._cache import CacheBudget
from ..runtime.arrays import Flags, Floats, Ids
from . import dense
from ._co_raters import CoRaters
from .interactions import Histories, Interactions
from .liking import BY_ITEM_BIAS
from .ndcg import RelevantItems, ndcg
from .picker import Picker, Ranks, Settings
from .trend import Fashion

# The smaller model has users with about this many pairs of ratings, or a tenth of all users.
_PAIRS, _LEAST_SHARE, _HEAD = 4e7, 0.1, 800
# Lists are judged for as many users as have this many ratings between them, or for the most.
_JUDGED_RATINGS, _MOST_JUDGED, _FEWEST_JUDGED = 100_000, 4000, 100
_HELD_OUT, _HELD_OUT_BY_DATE, _WIDTH = 0.2, 0.15, 30
# A step must gain this many standard errors, so that noise leaves the defaults alone.
_CONFIDENCE = 1.0

_LADDERS = {
    "trend": (0.0, 0.25, 0.5, 0.75, 1.0, 1.25),
    "old_weight": (0.01, 0.03, 0.1, 0.3, 1.0),
    "half_life": (1.0, 2.0, 4.0, 8.0, 16.0, 32.0),
    "link_weight": (0.003, 0.01, 0.03, 0.1, 0.3, 1.0),
    "penalty": (1 / 27, 1 / 9, 1 / 3, 1.0, 3.0, 9.0),
    "fame_discount": (-0.1, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5),
    "absent_popularity": (0.03, 0.1, 0.3, 1.0, 3.0),
    "popularity": (0.003, 0.03, 0.1, 0.3, 1.0, 3.0),
}


def learn_settings(data: Interactions, half_life: float, n_threads: int | None) -> Settings:
    """`half_life` is that of the items' trend."""
    settings, names = Settings(), list(_LADDERS)
    if data.histories.seconds is None:
        names = [name for name in names if name not in ("old_weight", "half_life")]
    else:
        settings = settings._replace(old_weight=0.1)
    if half_life == np.inf:
        names = [name for name in names if name not in ("trend", "absent_popularity")]
    else:
        settings = settings._replace(trend=1.0)

    rng = np.random.default_rng(0)
    sample = _sample(data, rng)
    held_out = _held_out(sample, data.has_present, rng)
    kept, hidden = data.with_histories(sample.only(~held_out)), sample.only(held_out).ratings
    liked = hidden.only(hidden.data > hidden.per_entry(kept.by_user.means) + ABOVE_MARGIN)
    users = rng.permutation(np.flatnonzero(liked.sizes * kept.by_user.sizes))[:_MOST_JUDGED]
    n_judged = max(_FEWEST_JUDGED, (kept.by_user.sizes[users].cumsum() < _JUDGED_RATINGS).sum())
    if len(users) < _FEWEST_JUDGED:
        return settings
    users = users[:n_judged].astype(np.int32)

    ranks = Ranks(kept, dense.choose_head(kept)[:_HEAD])
    gram, _ = dense.grams(kept, ranks.head, n_threads)
    weights = cache(lambda penalty: dense.pick_weights(gram.copy(), penalty))
    fashion = Fashion.of(kept, half_life)
    # Every trial reads the same links. Like `gram`, they are working memory, freed on return.
    links = ranks.links(CoRaters(kept), CacheBudget(sys.maxsize))
    picker = Picker(ranks, fashion, settings, links=links)
    gains = _judge(kept, liked.take(users), users, n_threads)

    @cache
    def gains_of(tried: Settings) -> Floats:
        return gains(replace(picker, settings=tried, picks=weights(tried.penalty)))

    for name in names:
        settings = _climb(settings, name, gains_of)
    return settings


def _sample(data: Interactions, rng: np.random.Generator) -> Histories:
    sizes = np.minimum(data.by_user.sizes, _HEAD).astype(np.float64)
    share = max(_LEAST_SHARE, _PAIRS / (sizes * sizes).sum())
    if share >= 1:
        return data.histories
    return data.histories.take(np.flatnonzero(rng.random(len(sizes)) < share).astype(np.int32))


def _held_out(histories: Histories, has_present: bool, rng: np.random.Generator) -> Flags:
    """The ratings that the lists are for: the latest of all, each user's latest, or any."""
    rows, draws = histories.ratings, rng.random(histories.ratings.n_entries)
    if histories.seconds is None or not rows.n_entries:
        return draws < _HELD_OUT
    seconds = np.nan_to_num(histories.seconds, nan=-np.inf)
    if has_present:
        latest: Flags = seconds >= np.quantile(seconds, 1 - _HELD_OUT_BY_DATE, method="higher")
        return latest
    owners, n_later = rows.per_entry(np.arange(rows.n_rows)), np.empty(rows.n_entries)
    order = np.lexsort((draws, seconds, owners))
    n_later[order] = rows.indptr[owners + 1] - 1 - np.arange(rows.n_entries)
    return n_later < rows.per_entry(_HELD_OUT * rows.sizes)


def _judge(
    kept: Interactions, liked: CSR, users: Ids, n_threads: int | None
) -> Callable[[Picker], Floats]:
    """A function that gives each user's nDCG. `liked` has their held-out likes."""
    rows = np.arange(len(users))[:, None]
    relevant = RelevantItems(liked.per_entry(rows[:, 0]), liked.indices, len(users))
    leads = kept.biases[1] / kept.unit

    def gains(picker: Picker) -> Floats:
        catalogue = picker.catalogue(None, 0.0)
        items, chances, tastes = picker.shortlist(
            catalogue, kept.histories, users, _WIDTH, n_threads
        )
        order = np.argsort(-chances * BY_ITEM_BIAS.chance(leads[items], tastes), kind="stable")
        return ndcg(relevant.contains(rows, items[rows, order]), relevant.counts, _WIDTH)

    return gains


def _climb(settings: Settings, name: str, gains_of: Callable[[Settings], Floats]) -> Settings:
    """Moves one setting up its ladder, or else down, for as long as the lists clearly gain."""
    ladder, best = _LADDERS[name], settings
    for direction in (1, -1):
        place, previous = ladder.index(getattr(settings, name)) + direction, settings
        while 0 <= place < len(ladder):
            step = settings._replace(**{name: ladder[place]})
            if gains_of(step).mean() <= gains_of(previous).mean():
                break
            lead = gains_of(step) - gains_of(best)
            if lead.mean() > _CONFIDENCE * lead.std() / np.sqrt(len(lead)):
                best = step
            place, previous = place + direction, step
        if previous is not settings:
            break
    return best
