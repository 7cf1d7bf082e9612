import random

import numpy as np
import pytest
import surprise
from hypothesis import given
from hypothesis import strategies as st
from surprise import Dataset, Trainset, model_selection

from surprise_isp import ISP, KFold, make_ratings

from .samples import worked_example


def assert_same_trainset(ours, theirs):
    assert isinstance(ours, Trainset)
    for name in ("n_users", "n_items", "n_ratings", "rating_scale", "global_mean", "ur", "ir"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.build_testset() == theirs.build_testset()


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.integers(0, 9))
def test_make_ratings_gives_exactly_what_was_asked(n_users, n_items, density, seed):
    n_ratings = max(1, round(density * n_users * n_items))
    users, items, ratings, _ = zip(
        *make_ratings(n_users, n_items, n_ratings, seed).raw_ratings, strict=True
    )
    assert len(set(zip(users, items, strict=True))) == len(ratings) == n_ratings
    assert set(ratings) <= {1, 2, 3, 4, 5}
    if n_ratings >= max(n_users, n_items):
        assert (len(set(users)), len(set(items))) == (n_users, n_items)


def test_make_ratings_is_seeded():
    first, again, other = (make_ratings(30, 30, 200, seed).raw_ratings for seed in (1, 1, 2))
    assert first == again != other


def test_make_ratings_has_long_tails_biases_and_taste():
    data = make_ratings(500, 800, 40_000)
    trainset = data.build_full_trainset()
    for lists in (trainset.ur, trainset.ir):
        sizes = np.sort([len(entries) for entries in lists.values()])
        assert sizes[-len(sizes) // 5 :].sum() > 0.5 * sizes.sum()
    train, test = next(KFold(5, random_state=0).split(data))
    biases, factors = (
        surprise.accuracy.rmse(algo.fit(train).test(test), verbose=False)
        for algo in (surprise.BaselineOnly(verbose=False), surprise.SVD(10, 40, random_state=0))
    )
    assert factors < biases < 0.9 * np.std([row[2] for row in test])


def test_make_ratings_refuses_the_impossible():
    with pytest.raises(ValueError, match="at most 6"):
        make_ratings(2, 3, 7)


@pytest.mark.parametrize(("n_splits", "shuffle"), [(2, True), (7, True), (3, False)])
def test_folds_equal_surprises(n_splits, shuffle):
    ours = KFold(n_splits, 4, shuffle).split(make_ratings(30, 40, 401))
    theirs = model_selection.KFold(n_splits, 4, shuffle).split(make_ratings(30, 40, 401))
    for (train, test), (their_train, their_test) in zip(ours, theirs, strict=True):
        assert test == their_test
        assert_same_trainset(train, their_train)


def test_python_lists_are_built_only_on_request():
    data = make_ratings(30, 40, 400)
    trainset, testset = next(KFold(3).split(data))
    algo = ISP().fit(trainset)
    algo.test(testset)
    algo.predict("1", "2")
    assert not {"ur", "ir", "raw_ratings"} & {*vars(trainset), *vars(data)}


@pytest.mark.parametrize("reassign", [False, True])
def test_raw_ratings_become_the_source(reassign):
    data = make_ratings(30, 40, 400)
    random.Random(0).shuffle(data.raw_ratings)
    if reassign:
        data.raw_ratings = data.raw_ratings[:100]
    expected = Dataset.construct_trainset(data, data.raw_ratings)
    assert_same_trainset(data.build_full_trainset(), expected)
    assert next(KFold(4, 0).split(data))[1] == next(model_selection.KFold(4, 0).split(data))[1]


def test_too_many_folds():
    with pytest.raises(ValueError, match="5 folds of 3 ratings"):
        next(KFold(5).split(make_ratings(2, 2, 3)))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda trainset: trainset.ur[0].pop(), "inconsistent"),
        (lambda trainset: trainset.ir[0].append((2, 1.0)), "inconsistent"),
        (lambda trainset: trainset.ur[0].append((99, 1.0)), "inner id 99"),
    ],
)
def test_a_damaged_trainset_is_refused(damage, message):
    trainset = worked_example()
    damage(trainset)
    with pytest.raises(ValueError, match=message):
        ISP().fit(trainset)


def test_times_leave_the_ratings_as_they_are():
    plain, timed = (make_ratings(30, 30, 200, times=times).raw_ratings for times in (False, True))
    assert [(*row[:3], None) for row in timed] == plain
    assert timed == make_ratings(30, 30, 200, times=True).raw_ratings


def test_with_times_items_arrive_and_go_out_of_fashion():
    _, items, _, times = map(np.array, zip(*make_ratings(times=True).raw_ratings, strict=True))
    items, periods = items.astype(int), ((times - times.min()) * 12 // (np.ptp(times) + 1))
    counts = np.zeros((1500, 12))
    np.add.at(counts, (items, periods.astype(int)), 1)
    popular = counts[counts.sum(axis=1) > 100] / counts.sum(axis=0)
    assert 0.1 < np.mean(popular[:, :6].sum(axis=1) == 0) < 0.4
    # A cycle of fashion takes eight periods.
    old = popular[popular[:, 0] > 0]
    old /= old.sum(axis=1, keepdims=True)
    assert np.corrcoef(old[:, 1], old[:, 9])[0, 1] > 0.5
    assert np.corrcoef(old[:, 1], old[:, 5])[0, 1] < -0.3
