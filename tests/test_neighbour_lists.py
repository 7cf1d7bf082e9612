"""rank_by="neighbors", against a slow reference; and candidates and exclude by user."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import surprise
from hypothesis import given
from hypothesis import strategies as st

from surprise_isp import (
    ISP,
    RPA,
    ISPPlus,
    KNNBasic,
    MostPopular,
    make_ratings,
    recommendation_frame,
    with_lists,
    write_recommendations,
)

from .samples import random_trainset, tiny_trainsets, trainset_of

BY = {"rank_by": "neighbors"}
TRAINSET = random_trainset("stars", 0, n_users=40, n_items=30)
USERS = [TRAINSET.to_raw_uid(u) for u in TRAINSET.all_users()]
ITEMS = [TRAINSET.to_raw_iid(i) for i in TRAINSET.all_items()]
both_sides = pytest.mark.parametrize("user_based", [False, True])


def knn(name, user_based, k=4, **options):
    return KNNBasic(
        k, sim_options={"name": name, "user_based": user_based}, verbose=False, **options
    )


def lopsided(count, a, b):
    return count / a.count - 0.01 * b.count


def nearest(row, itself, k):
    others = [x for x in range(len(row)) if x != itself and round(row[x], 12) > 0]
    return sorted(others, key=lambda x: -round(row[x], 12))[:k]


def reference(trainset, sim, user_based, k, user, n):
    rated, scores = [i for i, _ in trainset.ur[user]], np.zeros(trainset.n_items)
    if user_based:
        for other in nearest(sim[user], user, k):
            scores[[i for i, _ in trainset.ur[other]]] += sim[user, other]
    else:
        for item in rated:
            others = nearest(sim[item], item, k)
            scores[others] += sim[item, others]
    items = [i for i in trainset.all_items() if i not in rated and scores[i] > 1e-12]
    items.sort(key=lambda i: (-round(scores[i], 12), -len(trainset.ir[i])))
    return [(trainset.to_raw_iid(i), pytest.approx(scores[i])) for i in items[:n]]


def check(algo, trainset, sim=None, n=6):
    """The lists are made before the matrix is read, since it then becomes their source."""
    found = [entries for _, entries in algo.recommend_all(n, **BY)]
    sim = algo.sim if sim is None else sim
    options = trainset, sim, algo.sim_options["user_based"], algo.k
    assert [[entry[:2] for entry in entries] for entries in found] == [
        reference(*options, user, n) for user in trainset.all_users()
    ]
    return found


@both_sides
@pytest.mark.parametrize("name", ["jaccard", "pcc", "vague_kl", "z_kl", "klcf", lopsided])
@pytest.mark.parametrize("k", [1, 4, 10**12])
def test_lists_equal_the_reference(name, user_based, k):
    assert any(check(knn(name, user_based, k).fit(TRAINSET), TRAINSET))


@given(tiny_trainsets, st.booleans(), st.sampled_from(["jaccard", "vague_kl"]), st.integers(1, 8))
def test_any_tiny_set_equals_the_reference(trainset, user_based, name, k):
    check(knn(name, user_based, k).fit(trainset), trainset)


@pytest.mark.parametrize("make", [ISP, RPA, lambda k: with_lists(ISP(k))])
def test_other_classes_use_their_measure_and_their_present_k(make):
    algo = make(k=9).fit(TRAINSET)
    before = algo.recommend(USERS[0], **BY)
    algo.k = 2
    found = check(algo, TRAINSET, n=10)
    assert found[0] != before
    assert [r.estimate for r in found[0]] == [algo.predict(USERS[0], r.item).est for r in found[0]]


@both_sides
def test_an_assigned_or_edited_matrix_counts(user_based):
    algo = knn("jaccard", user_based).fit(TRAINSET)
    check(algo, TRAINSET)
    algo.sim[:, ::2] = 0
    check(algo, TRAINSET)
    algo.sim = np.random.default_rng(0).normal(size=algo.sim.shape)
    check(algo, TRAINSET)


@both_sides
def test_surprises_knn_gives_the_lists_of_ours(user_based):
    theirs = surprise.KNNBasic(4, sim_options={"user_based": user_based}, verbose=False)
    lists = [
        [(user, [entry[:2] for entry in found]) for user, found in algo.recommend_all(5, **BY)]
        for algo in (with_lists(theirs).fit(TRAINSET), knn("msd", user_based).fit(TRAINSET))
    ]
    assert lists[0] == lists[1]
    assert any(found for _, found in lists[0])


@both_sides
def test_a_history_is_scored_as_that_user_would_be(user_based):
    rows = TRAINSET.build_testset()
    history = dict.fromkeys(ITEMS[:5], 4.0)
    algo = knn("jaccard", user_based, 12).fit(trainset_of(rows))
    found = [entry[:2] for entry in algo.recommend(history=history, n=6, **BY)]
    joined = trainset_of([*rows, *(("new", item, 4) for item in history)])
    sim = knn("jaccard", True).fit(joined).sim if user_based else algo.sim
    expected = reference(joined, sim, user_based, 12, joined.to_inner_uid("new"), 6)
    assert len(found) == 6
    assert dict(found) == dict(expected)


@both_sides
def test_limits_filter_the_list_and_change_no_score(user_based):
    algo = knn("jaccard", user_based, 12).fit(TRAINSET)
    whole = algo.recommend(USERS[1], 100, **BY)
    assert len(whole) > 6
    assert algo.recommend(USERS[1], 3, exclude=whole[:2], **BY) == whole[2:5]
    assert algo.recommend(USERS[1], 3, candidates=whole[::2], **BY) == whole[::2][:3]
    assert algo.recommend(USERS[1], candidates=[], **BY) == []
    assert algo.recommend("stranger", **BY) == algo.recommend("stranger")


@both_sides
def test_threads_and_caches_change_nothing(user_based):
    trainset = make_ratings(900, 500, 15_000).build_full_trainset()
    plain = knn("jaccard", user_based, 20, n_threads=1, cache_mb=0).fit(trainset)
    threaded = knn("jaccard", user_based, 20, n_threads=3).fit(trainset)
    expected = list(plain.recommend_all(**BY))
    assert list(threaded.recommend_all(**BY)) == list(threaded.recommend_all(**BY)) == expected
    assert plain.recommend(expected[7][0], **BY) == expected[7][1]


def test_neighbours_are_kept_within_cache_mb():
    calls = []

    def counted(count):
        calls.append(1)
        return count

    for cache_mb, is_kept in ((1, True), (0, False)):
        algo = knn(counted, False, cache_mb=cache_mb).fit(TRAINSET)
        # With nothing to list there are no estimates, which would ask for similarities too.
        algo.recommend(USERS[0], candidates=[], **BY)
        calls.clear()
        algo.recommend(USERS[0], candidates=[], **BY)
        assert (not calls) == is_kept


def test_no_square_matrix_is_built():
    algo = knn("jaccard", False).fit(make_ratings(500, 8000, 16_000).build_full_trainset())
    tracemalloc.start()
    try:
        assert any(found for _, found in algo.recommend_all(**BY))
        assert tracemalloc.get_traced_memory()[1] < 8000**2 / 4
    finally:
        tracemalloc.stop()


def test_an_error_in_the_measure_reaches_the_caller_and_spoils_nothing():
    broken = [True]

    def fragile(count):
        return 1 // 0 if broken else count

    algo = knn(fragile, False).fit(TRAINSET)
    with pytest.raises(ZeroDivisionError):
        list(algo.recommend_all(**BY))
    broken.clear()
    check(algo, TRAINSET)


@pytest.mark.parametrize("make", [MostPopular, ISPPlus, lambda: with_lists(surprise.SVD(2, 1))])
def test_an_algorithm_without_a_measure_says_so(make):
    with pytest.raises(ValueError, match="one similarity measure"):
        make().fit(TRAINSET).recommend(USERS[0], **BY)


@pytest.mark.parametrize("rank_by", ["relevance", "estimate", "neighbors"])
def test_a_dict_limits_each_user_alone(rank_by, tmp_path):
    algo, users, by = ISP().fit(TRAINSET), [*USERS[:4], "stranger"], {"rank_by": rank_by}
    exclude = {user: algo.recommend(user, 2, **by) for user in users[::2]}
    found = dict(algo.recommend_all(5, users, exclude=exclude, **by))
    assert found == {u: algo.recommend(u, 5, exclude=exclude.get(u), **by) for u in users}
    assert not set(found[users[0]]) & set(exclude[users[0]])
    assert algo.recommend(users[0], 5, exclude=exclude, **by) == found[users[0]]

    candidates = {users[0]: ITEMS[::2], users[1]: {ITEMS[3], ITEMS[9]}, users[4]: ITEMS[:9]}
    options = {"candidates": candidates, "exclude": ITEMS[:1], **by}
    expected = [
        (user, rank, *entry)
        for user in users
        for rank, entry in enumerate(
            algo.recommend(user, 5, **options | {"candidates": candidates.get(user, [])}), 1
        )
    ]
    write_recommendations(algo, tmp_path / "lists", 5, users, **options)
    for frame in (
        pd.read_parquet(tmp_path / "lists"),
        recommendation_frame(algo, 5, users, **options),
    ):
        assert list(frame.itertuples(index=False)) == expected != []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": np.array([True, False])}, "boolean mask"),
        ({"candidates": pd.Series([True, False])}, "boolean mask"),
        ({"candidates": {0: [np.True_]}}, "boolean mask"),
        ({"users": [False, True]}, "boolean mask"),
        ({"exclude": {1: 5.0}}, r"pass list\(exclude\)"),
        ({"exclude": {"0": [1]}}, "pass user ids as int"),
    ],
)
def test_masks_and_dicts_that_are_not_by_user_are_refused(options, message):
    algo = ISP().fit(trainset_of([(0, 0, 1), (0, 1, 2), (1, 2, 3)]))
    with pytest.raises((TypeError, ValueError), match=message):
        algo.recommend_all(**options)
