"""The lists of any fitted algorithm, for the users of a fold."""

import numpy as np
from surprise import AlgoBase, SlopeOne, SVDpp, Trainset
from surprise.prediction_algorithms.knns import SymmetricAlgo

from ..recommend.methods import ListMethods
from ..runtime.arrays import Flags, Ids
from .held_out import HeldOut
from .ranking import Lists

# For one algorithm over all the folds: about a minute of SVD's. A count, unlike a time, gives the
# same sample on every machine.
_MOST_ESTIMATES = 10_000_000
# Reading this many ratings costs a kNN about as much as one estimate costs SVD.
_RATINGS_PER_ESTIMATE = 15
_FEWEST_USERS = 100


def affordable_users(trainset: Trainset, algo: AlgoBase, n_runs: int) -> int | None:
    """For how many users lists can be made that many times, or None if for any number."""
    if isinstance(algo, ListMethods):
        return None
    cost = trainset.n_items
    if isinstance(algo, SymmetricAlgo) and algo.sim_options["user_based"]:
        cost += trainset.n_ratings / _RATINGS_PER_ESTIMATE
    elif isinstance(algo, SymmetricAlgo | SlopeOne | SVDpp):
        cost *= 1 + trainset.n_ratings / trainset.n_users / _RATINGS_PER_ESTIMATE
    return max(_FEWEST_USERS, int(_MOST_ESTIMATES / n_runs / cost))


def make_lists(algo: AlgoBase, held_out: HeldOut, chosen: Flags, n: int) -> Lists:
    users = np.flatnonzero(chosen).astype(np.int32)
    if not isinstance(algo, ListMethods):
        return Lists(users, _by_estimate(algo, held_out, users, n))
    raw_users = held_out.user_ids.take(users)
    if type(algo).recommend_all is not ListMethods.recommend_all:
        return Lists.read(algo.recommend_all(n, raw_users), held_out, n)
    lister = algo.lister()
    batches = lister.batches(lister.request(n), raw_users, False)
    items = np.concatenate([batch.ranked.items for batch in batches])
    # A subclass may have fitted on a trainset of its own making, with other inner ids.
    numbers = held_out.item_ids.inner(lister.ranker.ratings.items.raw)
    numbers[numbers < 0] = len(held_out.item_ids)
    return Lists(users, np.append(numbers, np.int32(-1))[items])


def _by_estimate(algo: AlgoBase, held_out: HeldOut, users: Ids, n: int) -> Ids:
    """Surprise's recipe: `test` every unrated item, and sort. Ties go to the lower inner id."""
    training = held_out.training
    n_known, catalogue = len(training.users), np.arange(len(training.items), dtype=np.int32)
    lists = np.full((len(users), min(n, len(catalogue))), -1, np.int32)
    mean = training.by_user.data.mean()
    # New users come last. Nothing is known of them, so the first one's list serves for all.
    n_distinct = np.count_nonzero(users < n_known) + 1
    for row, user in enumerate(users[:n_distinct].tolist()):
        items = np.delete(catalogue, training.by_user.row(user)[0]) if user < n_known else catalogue
        raw_user = held_out.user_ids.raw[user]
        predictions = algo.test([(raw_user, item, mean) for item in training.items.take(items)])
        estimates = np.array([prediction[3] for prediction in predictions], np.float64)
        best = np.argsort(-estimates, kind="stable")[:n]
        lists[row, : len(best)] = items[best]
    if len(users) > n_distinct:
        lists[n_distinct:] = lists[n_distinct - 1]
    return lists
