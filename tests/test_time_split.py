import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
import surprise
from hypothesis import given, reject
from hypothesis import strategies as st
from surprise.model_selection import GridSearchCV, cross_validate

from surprise_isp import ISP, KFold, Thinned, TimeSplit, load_ratings, make_ratings

TIMED = make_ratings(120, 90, 2500, seed=1, times=True)


def dataset(users, times):
    """Surprise's own kind, in which a rating's item is its row number."""
    data = surprise.Dataset.load_from_df(pd.DataFrame([[0, 0, 1]]), surprise.Reader())
    rows = enumerate(zip(users, times, strict=True))
    data.raw_ratings = [(user, row, 3.0, time) for row, (user, time) in rows]
    return data


def rows_of(cv, data):
    return [
        ({row[1] for row in trainset.build_testset()}, {row[1] for row in testset})
        for trainset, testset in cv.split(data)
    ]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(1, 25)), min_size=8, max_size=60),
    st.floats(0.1, 0.9) | st.integers(1, 6),
    st.integers(1, 3),
    st.booleans(),
)
def test_no_test_rating_precedes_a_training_rating(rows, test_size, n_splits, per_user):
    users, times = zip(*rows, strict=True)
    try:
        folds = rows_of(TimeSplit(test_size, n_splits, per_user), dataset(users, times))
    except ValueError as error:
        if "windows empty" in str(error) or "no times" in str(error):
            reject()
        raise
    assert len(folds) == n_splits
    seen = folds[0][0]
    for past, future in folds:
        assert past == seen
        assert future
        for row in future:
            before = [times[r] or 0 for r in past if not per_user or users[r] == users[row]]
            assert max(before) < times[row]
        seen = past | future
    assert seen == set(range(len(rows)))


@pytest.mark.parametrize(
    ("cv", "times", "expected"),
    [
        (TimeSplit(), [9, 8, 7, 6, 5, 4, 3, 2, 1, 0], [{0, 1}]),
        (TimeSplit(0.4, 2), range(10), [{6, 7}, {8, 9}]),
        (TimeSplit(3), range(10), [{7, 8, 9}]),
        (TimeSplit(0.3), [0, 1, 2, 3, 4, 5, 6, 6, 6, 7], [{6, 7, 8, 9}]),
        (TimeSplit(0.3), [0, 1, 2, 3, 4, 6, 6, 6, 7, 8], [{8, 9}]),
        (TimeSplit(0.2, per_user=True), range(10), [{4, 9}]),
        (TimeSplit(9, per_user=True), range(10), [{1, 2, 3, 4, 6, 7, 8, 9}]),
        (TimeSplit(2, 2, per_user=True), range(10), [{3, 8}, {4, 9}]),
    ],
)
def test_windows_by_hand(cv, times, expected):
    assert [future for _, future in rows_of(cv, dataset("aaaaabbbbb", times))] == expected


@pytest.mark.parametrize("per_user", [False, True])
def test_only_a_common_cut_gives_a_shared_present(per_user):
    [(trainset, _)] = TimeSplit(per_user=per_user).split(TIMED)
    assert trainset.ratings.times.shared_present is not per_user
    assert len(trainset.ratings.times.seconds) == trainset.n_ratings


def test_surprises_tools_and_datasets(tmp_path):
    path = tmp_path / "ratings.txt"
    path.write_text("\n".join(f"{u} {i} {r} {t:.0f}" for u, i, r, t in TIMED.raw_ratings))
    theirs = surprise.Dataset.load_from_file(
        path, surprise.Reader(line_format="user item rating timestamp")
    )
    cv = TimeSplit(0.3, 2)
    expected = [surprise.accuracy.rmse(ISP(5).fit(a).test(b), False) for a, b in cv.split(TIMED)]
    for data in (theirs, load_ratings(path)):
        assert cross_validate(ISP(5), data, cv=cv, verbose=True)["test_rmse"].tolist() == expected
    search = GridSearchCV(ISP, {"k": [5, 10]}, cv=cv)
    search.fit(theirs)
    assert search.cv_results["mean_test_rmse"][0] == np.mean(expected)


@pytest.mark.parametrize(
    ("options", "times", "message"),
    [
        ({}, [None] * 4, "no times"),
        ({}, [7] * 4, "no times"),
        ({}, ["2024-01-01", "soon", "soon", "2024-01-03"], "'soon' is unreadable"),
        ({"n_splits": 3}, [1, 2, 3, 4], "2 of its test windows empty"),
        ({"per_user": True}, [1, 1, 2, 2], "each user has too few"),
        ({"test_size": 4}, [1, 2, 3, 4], "4 of 4 ratings"),
        ({"test_size": 1.0}, [1, 2, 3, 4], "between 0 and 1"),
        ({"test_size": 0}, [1, 2, 3, 4], "test_size"),
        ({"n_splits": 0}, [1, 2, 3, 4], "n_splits"),
        ({"per_user": "no"}, [1, 2, 3, 4], "per_user"),
    ],
)
def test_what_cannot_be_split_says_why(options, times, message):
    with pytest.raises(ValueError, match=message):
        next(TimeSplit(**options).split(dataset("aabb", times)))


@pytest.mark.parametrize("cv", [KFold(2, random_state=0), TimeSplit(0.7)])
@pytest.mark.parametrize(
    "call",
    [
        lambda algo, rows: algo.test(rows),
        lambda algo, rows: algo.predict_many([row[0] for row in rows], [row[1] for row in rows]),
        lambda algo, rows: list(algo.recommend_all(3, [row[0] for row in rows])),
    ],
)
def test_cold_ids_are_no_mistake_but_a_wrong_type_is(cv, call):
    trainset, testset = next(cv.split(make_ratings(400, 400, 450, times=True)))
    algo, known = ISP().fit(trainset), {row[0] for row in trainset.build_testset()}
    assert np.mean([row[0] in known for row in testset]) < 0.5
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        call(algo, testset)
    with pytest.warns(UserWarning, match="pass user ids as str"):
        call(algo, [(int(user), item, rating) for user, item, rating in testset])
    with pytest.warns(UserWarning, match="user ids are not in the trainset"):
        call(algo, [(f"user {user}", item, rating) for user, item, rating in testset])


@pytest.mark.parametrize(
    "at",
    ["2024-01-03", "3 Jan 2024", datetime.date(2024, 1, 3), pd.Timestamp("2024-01-03"), 1704240000],
)
def test_a_cut_at_a_date(at):
    days = [
        "2024-01-01",
        "2024-01-03",
        None,
        "2024-01-02 23:59",
        "2024-01-03",
        "2024-01-09",
        "2024-02-01",
    ]
    data = dataset("aabbccd", days)
    assert rows_of(TimeSplit(at=at), data) == [({0, 2, 3}, {1, 4, 5, 6})]
    assert [tested for _, tested in rows_of(TimeSplit(n_splits=2, at=at), data)] == [{1, 4}, {5, 6}]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TimeSplit(at="2030-01-01"), "at or after 2030-01-01: they run from 2024-01-01"),
        (lambda: TimeSplit(at="2024-01-01"), "No rating is before"),
        (lambda: TimeSplit(at="soon"), "unreadable"),
        (lambda: TimeSplit("2024-01-02"), "give at="),
        (lambda: TimeSplit(0.3, at="2024-01-02"), "sets the cut"),
        (lambda: TimeSplit(per_user=True, at="2024-01-02"), "sets the cut"),
        (lambda: Thinned(2, 20), "up to 1"),
        (lambda: Thinned("time", 0.5), "a splitter"),
        (lambda: Thinned(2, 0.01), "leaves none"),
    ],
)
def test_bad_dates_and_shares_say_why(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rows_of(make(), dataset("aab", ["2024-01-01", "2024-01-02", "2024-01-03"]))


@pytest.mark.parametrize(
    "cv", [KFold(2, 0), surprise.model_selection.ShuffleSplit(2, random_state=0), TimeSplit()]
)
def test_thinning_keeps_a_share_of_the_training_ratings_and_the_whole_test_set(cv):
    splits = (each.split(TIMED) for each in (cv, Thinned(cv, 0.5), Thinned(cv, 0.1)))
    for folds in zip(*splits, strict=True):
        whole, half, tenth = (set(trainset.build_testset()) for trainset, _ in folds)
        assert tenth < half < whole
        assert (len(half), len(tenth)) == (len(whole) // 2, len(whole) // 10)
        assert folds[0][1] == folds[1][1] == folds[2][1]
    assert rows_of(Thinned(cv, 0.1), TIMED) != rows_of(Thinned(cv, 0.1, random_state=1), TIMED)


@pytest.mark.filterwarnings("error")
def test_thinned_folds_keep_their_times_and_suit_surprise():
    [(trainset, _)] = Thinned(TimeSplit(), 0.3).split(TIMED)
    times = {(user, item): time for user, item, _, time in TIMED.raw_ratings}
    assert trainset.ratings.times.seconds.tolist() == [
        times[r[:2]] for r in trainset.build_testset()
    ]
    thin, whole = (cross_validate(ISP(), TIMED, cv=Thinned(2, keep)) for keep in (0.03, 1))
    assert thin["test_rmse"].min() > whole["test_rmse"].max()
