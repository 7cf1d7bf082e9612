"""Synthetic ratings with the broad statistics of real ones."""

import numpy as np

from ..runtime.arrays import Floats, Ids, Positions
from ..runtime.checks import flag, whole_number
from ..runtime.memory import require_memory
from .columns import RatingColumns
from .dataset import ArrayDataset
from .ids import RawId
from .times import TimeFormat

_N_FACTORS = 6
# Users come in communities of like taste, which choose alike and rate alike.
_N_COMMUNITIES = 16
_RATINGS_AT_ONCE = 1_000_000
# Times run through 2022 and 2023, in Unix seconds.
_FIRST_SECOND, _N_SECONDS = 1_640_995_200, 730 * 86_400
_N_FASHION_CYCLES = 1.5
_N_MOMENTS = 4


def make_ratings(
    n_users: int = 1000,
    n_items: int = 1500,
    n_ratings: int = 60_000,
    seed: int = 0,
    *,
    times: bool = False,
) -> ArrayDataset:
    """Exactly `n_ratings` whole-star ratings from 1 to 5, no pair twice, as a Surprise dataset.

    Activity and popularity are log-normal. A rating is a mean, plus user and item biases, plus
    the match of latent tastes, plus noise. Ids are the strings "0", "1" and so on, and every user
    and item is rated if `n_ratings` allows it.

    With `times`, the same ratings are spread over two years, in which users join, new items
    arrive and draw a rush of ratings, and each taste comes into fashion and goes out again.
    """
    n_users = whole_number("n_users", n_users, 1)
    n_items = whole_number("n_items", n_items, 1)
    n_ratings = whole_number("n_ratings", n_ratings, 1)
    if n_ratings > n_users * n_items:
        raise ValueError(
            f"n_ratings is {n_ratings:,}, but {n_users:,} users and {n_items:,} items "
            f"allow at most {n_users * n_items:,}."
        )
    per_rating = 25 if flag("times", times) else 17
    size = per_rating * n_ratings + 200 * (n_users + n_items)
    require_memory(size, f"Making {n_ratings:,} ratings")
    rng = np.random.default_rng(whole_number("seed", seed, 0))

    counts = _activity(rng, n_users, n_items, n_ratings)
    offsets = np.r_[0, np.cumsum(counts)]
    users = np.repeat(np.arange(n_users, dtype=np.int32), counts)
    items = np.full(n_ratings, -1, np.int32)
    n_placed = min(n_items, n_ratings)
    items[rng.choice(n_ratings, n_placed, replace=False)] = rng.permutation(n_items)[:n_placed]
    ratings = np.empty(n_ratings)

    fame = rng.normal(size=n_items)
    item_bias = 0.15 * (fame - 1.5) + rng.normal(0, 0.4, n_items)
    item_taste = rng.normal(0, _N_FACTORS**-0.5, (n_items, _N_FACTORS))
    user_bias = rng.normal(0, 0.4, n_users)
    user_taste = rng.normal(0, 0.35, (n_users, _N_FACTORS))
    for community in np.array_split(np.arange(n_users), min(_N_COMMUNITIES, n_users)):
        shared_taste = rng.normal(0, 0.35, _N_FACTORS)
        user_taste[community] += shared_taste
        appeal = np.exp(1.6 * fame + 2 * (item_taste * shared_taste).sum(axis=1))
        n_chunks = min(len(community), counts[community].sum() // _RATINGS_AT_ONCE + 1)
        for chunk in np.array_split(community, n_chunks):
            rows = slice(offsets[chunk[0]], offsets[chunk[-1] + 1])
            u = users[rows]
            i = items[rows] = _choose(rng, counts[chunk], items[rows], appeal)
            match = (user_taste[u] * item_taste[i]).sum(axis=1)
            score = 3.55 + user_bias[u] + item_bias[i] + match + rng.normal(0, 0.75, len(u))
            ratings[rows] = np.clip(np.rint(score), 1, 5)

    user_ids: list[RawId] = [str(n) for n in range(n_users)]
    item_ids: list[RawId] = [str(n) for n in range(n_items)]
    table = RatingColumns(user_ids, item_ids, users, items, ratings)
    if times:
        seconds = _times(rng, users, items, n_users, item_taste)
        table = table.with_times(seconds, TimeFormat("s", dated=True))
    return ArrayDataset(table, (1, 5))


def _times(
    rng: "np.random.Generator", users: Ids, items: Ids, n_users: int, item_taste: Floats
) -> Floats:
    """When each rating is given. Until the last step, time runs from 0 to 1."""
    # Those who draw a negative time are there from the start.
    joined = rng.uniform(-2, 1, n_users).clip(0)
    arrived = rng.uniform(-1, 1, len(item_taste)).clip(0)
    # An item is in fashion when its strongest taste is, and the tastes take turns.
    turn = item_taste.argmax(axis=1) / _N_FACTORS
    times = np.empty(len(users))
    size = _RATINGS_AT_ONCE // _N_MOMENTS
    for start in range(0, len(users), size):
        u, i = users[start : start + size], items[start : start + size]
        earliest = np.maximum(joined[u], arrived[i])
        waits = rng.random((_N_MOMENTS, len(u))) ** np.where(arrived[i] > joined[u], 2, 1)
        moments = earliest + (1 - earliest) * waits
        # Of a few possible moments, one is drawn by how fashionable the item is then.
        fashion = 1.5 * np.cos(2 * np.pi * (_N_FASHION_CYCLES * moments - turn[i]))
        chosen = (fashion + rng.gumbel(size=moments.shape)).argmax(axis=0)
        times[start : start + size] = moments[chosen, np.arange(len(u))]
    times *= _N_SECONDS
    times += _FIRST_SECOND
    return np.floor(times, out=times)


def _activity(rng: "np.random.Generator", n_users: int, n_items: int, n_ratings: int) -> Positions:
    """How many items each user rates."""
    weights = rng.lognormal(0, 1.1, n_users)
    counts = np.full(n_users, int(n_ratings >= n_users), np.int64)
    while missing := n_ratings - counts.sum():
        weights[counts == n_items] = 0
        counts = np.minimum(counts + rng.multinomial(missing, weights / weights.sum()), n_items)
    return counts


def _choose(rng: "np.random.Generator", counts: Positions, placed: Ids, appeal: Floats) -> Ids:
    """Tops up each user's placed items to their count, by appeal and without repeats."""
    n_items = len(appeal)
    owners = np.repeat(np.arange(len(counts)), counts)
    pairs = np.sort((owners * n_items + placed)[placed >= 0])
    cumulative = np.cumsum(appeal)

    def missing() -> Positions:
        return counts - np.bincount(pairs // n_items, minlength=len(counts))

    # Drawing with replacement is quick, until what a user lacks is mostly what they seldom draw.
    for _ in range(8):
        drawers = np.repeat(np.arange(len(counts)), missing())
        drawn = np.searchsorted(cumulative, rng.random(len(drawers)) * cumulative[-1])
        pairs = np.sort(np.r_[pairs, drawers * n_items + drawn])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    rest = [pairs]
    lacking = missing()
    for user in np.flatnonzero(lacking):
        first, last = np.searchsorted(pairs, [user * n_items, (user + 1) * n_items])
        # The smallest exponential waiting times are a weighted draw without replacement.
        waits = rng.standard_exponential(n_items) / appeal
        waits[pairs[first:last] % n_items] = np.inf
        rest.append(user * n_items + np.argpartition(waits, lacking[user] - 1)[: lacking[user]])
    chosen: Ids = (np.sort(np.concatenate(rest)) % n_items).astype(np.int32)
    return chosen
