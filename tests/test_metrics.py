import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import surprise
from surprise import Prediction, accuracy
from surprise.model_selection import KFold

from surprise_isp import ISP, compare, metrics, recommendation_frame, sweep
from surprise_isp.runtime import memory

from .samples import grid, random_trainset, trainset_of

# Means: u1 has 3, u2 has 4, and all have 3.4.
TRAINSET = grid("1 5 3 / 4 4 .")
OK = {"was_impossible": False}
PREDICTIONS = [
    Prediction("u1", "i1", 4, 3.5, OK | {"actual_k": 2}),  # a hit, perfect by rounding up
    Prediction("u1", "i2", 2, 4.0, OK),  # recommended wrongly
    Prediction("u1", "i3", 3, 3.0, OK | {"actual_k": 1}),  # perfect; neither is above the mean
    Prediction("u2", "i1", 5, 9.0, OK),  # a hit, perfect once clipped
    Prediction("u2", "i2", 5, 5.0, {"was_impossible": True}),
    Prediction("u2", "i3", 5, 5.0, OK | {"actual_k": 0}),
    Prediction("new", "i1", 4, 4.0, OK),
    Prediction("u1", "new", 1, 1.0, OK),
]


@pytest.mark.parametrize(
    ("metric", "options", "expected"),
    [
        (metrics.rsp, {}, 4 / 8),
        (metrics.rsp, {"min_k": 2}, 3 / 8),
        (metrics.rpp, {}, 3 / 8),
        (metrics.rpp, {"step": 0.5}, 2 / 8),
        (metrics.precision, {}, 2 / 3),
        (metrics.recall, {}, 2 / 5),
        (metrics.f1, {}, 0.5),
    ],
)
def test_metric_by_hand(metric, options, expected):
    assert metric(PREDICTIONS, TRAINSET, **options) == pytest.approx(expected)
    assert metric([], TRAINSET) == 0


def test_rpp_follows_the_scale():
    half_stars = trainset_of([("u", "a", 0.5), ("u", "b", 1), ("u", "c", 5)])
    assert metrics.rpp([Prediction("u", "a", 3.5, 3.3, OK)], half_stars) == 1
    assert math.isnan(metrics.rpp(PREDICTIONS, random_trainset("continuous", 0)))


def test_a_missing_true_rating_is_an_error():
    with pytest.raises(ValueError, match="r_ui"):
        metrics.f1([Prediction("u1", "i1", None, 3.0, OK)], TRAINSET)


def test_lists_and_test_sets_in_every_usual_form(fold):
    trainset, testset = fold
    algo = ISP().fit(trainset)
    lists = dict(algo.recommend_all(12))
    expected = metrics.list_summary(lists, testset, trainset)
    frame = recommendation_frame(algo, 12).sample(frac=1, random_state=0)
    forms = [
        {user: [(r.item, r.score) for r in found] for user, found in lists.items()},
        {user: [[r.item, r.score] for r in found] for user, found in lists.items()},
        {user: {r.item: r.score for r in found[::-1]} for user, found in lists.items()},
        {user: np.array([r.item for r in found]) for user, found in lists.items()},
        *(frame, frame[["item", "user", "score"]], pl.from_pandas(frame)),
    ]
    assert expected["ndcg"] > 0
    for form in forms:
        assert metrics.list_summary(form, testset, trainset) == pytest.approx(expected)
    tested = pd.DataFrame(testset, columns=["userId", "movieId", "rating"])
    for form in (tested, tested.iloc[:, ::-1], pl.from_pandas(tested)):
        assert metrics.list_summary(frame, form, trainset) == pytest.approx(expected)
    predictions = algo.test(testset)
    assert metrics.f1(pd.DataFrame(predictions), trainset) == metrics.f1(predictions, trainset)


def test_a_tuple_that_is_an_id_is_not_taken_for_a_pair():
    trainset = trainset_of([("u", ("a", 1), 1), ("v", ("b", 2), 5)])
    for entry in (("b", 2), (("b", 2), 0.9)):
        assert metrics.ndcg({"u": [entry]}, [("u", ("b", 2), 5)], trainset) == 1


NUMBERED = trainset_of([("1", "10", 2), ("1", "11", 4), ("2", "12", 3), ("2", "13", 3)])


@pytest.mark.parametrize(
    ("lists", "testset", "message"),
    [
        ({"1": [12, 13]}, [("1", "12", 5)], "lists' item ids.*pass item ids as str"),
        ({"1": [12, 13]}, [("1", 12, 5)], "test set's item ids.*pass item ids as str"),
        ({"1": ["12"]}, [("1", 12.0, 5)], "test set's item ids"),
        ({"1": [2, 3]}, [("1", "12", 5)], "None of the listed items.*raw ids"),
        ({"1": [(0.9, "12")]}, [("1", "12", 5)], r"\(item, score\) pairs"),
        ({"1": [("1", "12", 0.9)]}, [("1", "12", 5)], r"\(item, score\) pairs"),
        ({"1": {"12", "13"}}, [("1", "12", 5)], "no order"),
        (pd.DataFrame({"u": ["1"], "i": ["12"]}), [("1", "12", 5)], "needs the columns"),
        ({"1": ["12"]}, NUMBERED.build_testset(), "100% .* in the trainset too"),
    ],
)
def test_what_would_score_zero_names_its_cause(lists, testset, message):
    with pytest.raises((TypeError, ValueError), match=message):
        metrics.ndcg(lists, testset, NUMBERED)


def test_a_part_that_scores_zero_is_warned_of():
    testset = [("1", "11", 5), ("1", "12", 5), ("1", "13", 5)]
    with pytest.warns(UserWarning, match="33.3% .* in the trainset too"):
        assert metrics.recall_at_n({"1": ["12", "13"]}, testset, NUMBERED) == pytest.approx(2 / 3)
    with pytest.warns(UserWarning, match="pass user ids as str"):
        metrics.ndcg({1: ["12"]}, testset[1:], NUMBERED)
    with pytest.warns(UserWarning, match="no item is relevant"):
        metrics.ndcg({"1": ["12"]}, [("1", "12", 1)], NUMBERED)


def test_compare_reports_each_algorithm_and_fold(data):
    algos = [ISP(), ISP(k=5), surprise.KNNWithMeans(verbose=False)]
    results = compare(algos, data, cv=3)
    assert [r["algorithm"] for r in results[::3]] == ["ISP", "ISP (2)", "KNNWithMeans"]
    assert not any(hasattr(algo, "trainset") for algo in algos)
    for fold, (trainset, testset) in enumerate(KFold(3, random_state=0).split(data)):
        for algo, record in zip(algos, results[fold::3], strict=True):
            predictions = algo.fit(trainset).test(testset)
            assert record["fold"] == fold
            assert record["rmse"] == pytest.approx(accuracy.rmse(predictions, verbose=False))
            assert record["mae"] == pytest.approx(accuracy.mae(predictions, verbose=False))
            assert record["f1"] == metrics.f1(predictions, trainset)
            assert record["time"] == record["fit_time"] + record["test_time"]
    assert f"{results.summary()[0]['rmse']:.4f}" in str(results)


def test_sweep_equals_one_comparison_per_k(data):
    def algos(k):
        return [ISP(k), surprise.KNNBasic(k, verbose=False)]

    swept = sweep([*algos(40), surprise.BaselineOnly(verbose=False)], data, [20, 3], cv=2)
    assert [r["k"] for r in swept if r["algorithm"] == "BaselineOnly"] == [None, None]
    for k in (3, 20):
        expected = [r["rmse"] for r in compare(algos(k), data, cv=2)]
        assert [r["rmse"] for r in swept if r["k"] == k] == expected


def test_an_algorithm_too_large_for_memory_is_skipped(data, monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 200_000)
    monkeypatch.setattr(memory, "available_bytes", lambda: 200_000)
    with pytest.warns(UserWarning, match="Skipped KNNBasic.*matrices needs"):
        results = compare([surprise.KNNBasic(), ISP()], data, cv=2)
    assert [r["algorithm"] for r in results] == ["ISP", "ISP"]
    assert list(results.skipped) == ["KNNBasic"]
