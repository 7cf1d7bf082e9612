"""The intervals, against populations whose true differences are known."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.stats import ttest_rel
from surprise import AlgoBase, NormalPredictor, Prediction
from threadpoolctl import threadpool_limits

from surprise_isp import ISP, compare, make_ratings
from surprise_isp.evaluation import bootstrap
from surprise_isp.evaluation.bootstrap import Bootstrap, holm
from surprise_isp.evaluation.metric_sums import add_up, bundles_of

from .samples import trainset_of


@pytest.fixture(autouse=True)
def _quick_bootstrap(monkeypatch):
    """The draws are seeded, so hundreds of comparisons would each draw the same ones."""
    monkeypatch.setattr(bootstrap, "_weights", cache(bootstrap._weights))
    # Waking BLAS threads takes longer than these small products.
    with threadpool_limits(1):
        yield


class Constant(AlgoBase):
    def __init__(self, value):
        super().__init__()
        self.value = value

    def estimate(self, u, i):
        return self.value

    def test(self, testset):
        return [Prediction(*row, self.value, {}) for row in testset]


class Given:
    """A splitter with these test sets."""

    TRAINSET = trainset_of([("a", "x", 1), ("b", "x", 5)])

    def __init__(self, *testsets):
        self.testsets = testsets

    def split(self, _data):
        return ((self.TRAINSET, testset) for testset in self.testsets)


def population(rng, n_users):
    """Users differ in activity and in level, so that their ratings are far from independent."""
    users = np.repeat(np.arange(n_users), 1 + rng.poisson(rng.lognormal(1, 0.7, n_users)))
    return users, 3 + rng.normal(0, 0.8, n_users)[users] + rng.normal(0, 0.5, len(users))


def low_minus_high(differences, metric):
    [row] = [d for d in differences if d["metric"] == metric and d["algorithm"] != d["best"]]
    return (row["low"], row["high"]) if row["algorithm"] == "low" else (-row["high"], -row["low"])


def test_intervals_of_compare_cover_the_truth_95_times_in_100():
    rng, algos = np.random.default_rng(0), {"low": Constant(2.7), "high": Constant(3.2)}
    _, everyone = population(rng, 500_000)
    truths = {
        "mae": np.abs(everyone - 2.7).mean() - np.abs(everyone - 3.2).mean(),
        "rmse": np.sqrt(((everyone - 2.7) ** 2).mean()) - np.sqrt(((everyone - 3.2) ** 2).mean()),
    }
    covered = []
    for _ in range(400):
        users, ratings = population(rng, 200)
        rows = [(user, "x", r) for user, r in zip(users.tolist(), ratings.tolist(), strict=True)]
        # Most users are in both folds, which a resampling within each fold would miss.
        folds = Given(rows[::2], rows[1::2])
        found = compare(algos, None, folds).differences
        bounds = {metric: low_minus_high(found, metric) for metric in truths}
        covered.append([bounds[m][0] <= truth <= bounds[m][1] for m, truth in truths.items()])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_bundles_of_many_users_cover_the_truth_of_a_sparse_list_metric():
    rng, n_users, covered = np.random.default_rng(0), 5000, []
    bundles, each = bundles_of([str(user) for user in range(n_users)]), np.ones(n_users)
    for _ in range(200):
        ease = rng.beta(1, 19, n_users)
        hits = {"low": rng.random(n_users) < ease, "high": rng.random(n_users) < 1.2 * ease}
        sums = {(name, None): [add_up({"ndcg": (h, each)}, bundles)] for name, h in hits.items()}
        low, high = low_minus_high(Bootstrap(sums).from_best(), "ndcg")
        covered.append(low <= -0.01 <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)


def test_differences_are_those_of_the_table_and_are_marked(data):
    algos = {
        "good": Constant(3.5),
        "near": Constant(3.5001),
        "bad": Constant(1),
        "same": Constant(1),
    }
    results = compare(algos | {"ISP": ISP()}, data, cv=3, top_n=5)
    means = {summary["algorithm"]: summary for summary in results.summary()}
    assert len(results.differences) > 50
    for row in results.differences:
        own, best = (means[row[key]][row["metric"]] for key in ("algorithm", "best"))
        assert row["difference"] == pytest.approx(own - best, abs=1e-9)
        assert best == pytest.approx(results.best(row["metric"])[row["metric"]])

    users, ratings = population(np.random.default_rng(0), 300)
    folds = Given(list(zip(users.tolist(), "x" * len(users), ratings.tolist(), strict=True)))
    algos = {"a": Constant(ratings.mean()), "b": Constant(ratings.mean() + 0.02), "c": Constant(2)}
    lines = str(compare(algos, None, folds)).splitlines()
    assert [line.split()[3].lstrip("0123456789.") for line in lines[1:4]] == ["*", "~", ""]
    assert "(." not in "".join(lines)


def test_a_few_users_give_no_interval():
    results = compare([Constant(3), Constant(1)], make_ratings(10, 30, 200), cv=2)
    [worse] = [d for d in results.differences if d["metric"] == "mae" and d["difference"]]
    assert math.isnan(worse["low"])
    assert not worse["distinguishable"]
    assert "? too few users" in str(results)


def test_holm_by_hand():
    found = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]), 4)
    np.testing.assert_allclose(found, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_among_many_equals_few_comparisons_call_any_worse():
    rng, bundles, each = np.random.default_rng(0), np.arange(60), np.ones(60)
    alarms = []
    for _ in range(100):
        sums = {(n, None): [add_up({"ndcg": (rng.random(60), each)}, bundles)] for n in range(10)}
        rows = Bootstrap(sums).from_best()
        alarms.append([any(r[key] < 0.05 for r in rows) for key in ("p_value", "p_holm")])
        assert all(row["distinguishable"] == (row["p_holm"] < 0.05) for row in rows)
    uncorrected, corrected = np.mean(alarms, axis=0)
    assert uncorrected > 0.4
    assert corrected <= 0.1


def test_p_values_are_those_of_a_paired_t_test():
    rng, bundles, each = np.random.default_rng(0), np.arange(400), np.ones(400)
    gains = {"old": rng.random(400), "new": rng.random(400) + 0.03}
    sums = {(name, None): [add_up({"ndcg": (g, each)}, bundles)] for name, g in gains.items()}
    _, row = Bootstrap(sums).from_baselines(dict.fromkeys(sums, ("old", None)))
    assert row["p_value"] == row["p_holm"] == pytest.approx(ttest_rel(*gains.values())[1], abs=0.02)


def test_neither_a_zero_nor_a_novelty_is_marked_best(data):
    results = compare([ISP(), NormalPredictor()], data, 2, top_n=3, rank_by="estimate")
    assert "novelty" not in {row["metric"] for row in results.differences}
    assert "textbf" not in results.to_latex(["novelty"])
    # No list can hold an item that is new in the test set.
    folds = Given([("a", "new", 5), ("b", "new", 5)])
    results = compare([Constant(2), Constant(4)], None, folds, top_n=3)
    assert [record["ndcg"] for record in results] == [0, 0]
    assert "0.0000*" not in str(results)
    with pytest.warns(UserWarning, match="none is best"):
        results.best("ndcg")


def test_no_successes_is_not_the_least_error(data):
    results = compare([ISP(min_k=10**6), ISP()], data, cv=2)
    assert math.isnan(results[0]["mae_successful"])
    assert math.isnan(results.summary()[0]["rmse_successful"])
    assert results.to_latex(["rmse_successful"]).count("ISP & 40 & - ") == 1
    assert results.best("mae_successful")["algorithm"] == "ISP (2)"
