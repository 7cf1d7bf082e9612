"""Measures that a user writes as a NumPy function."""

import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surprise import dump
from surprise.model_selection import GridSearchCV

from surprise_isp import ISP, RPA, KFold, KNNBaseline, KNNBasic, KNNWithMeans, sweep

from . import reference
from .samples import SCALES, all_pairs, random_trainset, tiny_trainsets, trainset_of


def pearson(count, sum_x, sum_y, sum_xy, sum_xx, sum_yy):
    spreads = (count * sum_xx - sum_x**2) * (count * sum_yy - sum_y**2)
    return np.where(spreads > 1e-9, (count * sum_xy - sum_x * sum_y) / np.sqrt(spreads), 0)


def jmsd(count, sum_dd, a, b, scale):
    agreement = 1 - sum_dd / (count * ((scale[1] - scale[0]) ** 2 or 1))
    return agreement * (count / (a.count + b.count - count))


def centered_cosine(centered_xy, centered_xx, centered_yy):
    return np.nan_to_num(centered_xy / np.sqrt(centered_xx * centered_yy))


def shrunk(count, centered_xy, centered_xx, centered_yy, center="baseline", shrinkage=100):
    cosine = centered_cosine(centered_xy, centered_xx, centered_yy)
    return cosine * (count - 1) / (count - 1 + shrinkage)


def kl(a, b, levels, delta=0.000009):
    p, q = ((delta + each.histogram) / (1 + delta * len(levels)) for each in (a, b))
    return 1 / (1 + ((p - q) * np.log2(p / q)).sum(axis=1) / 2)


def alpha_divergence(count, a, b, min_support=0):
    alpha = a.count / (a.count + b.count)
    mixed = (a.histogram ** alpha[:, None] * b.histogram ** (1 - alpha[:, None])).sum(axis=1)
    return (1 + count / (a.count + b.count - count)) / 2 / (1 + (1 - mixed) / (alpha - alpha**2))


def capped(count, cap=5):
    return np.minimum(count, cap) / cap


TWINS = [
    ("pearson", {"name": pearson}),
    ("jmsd", {"name": jmsd}),
    ("pcc", {"name": centered_cosine}),
    ("acos", {"name": centered_cosine, "center": "shared_mean"}),
    ("cpcc", {"name": partial(centered_cosine), "center": "middle"}),
    ("pearson_baseline", {"name": shrunk}),
    ("kl", {"name": kl}),
    ("alpha_divergence", {"name": alpha_divergence}),
]
RULES = {
    "ISP": ISP,
    "rated": partial(KNNBaseline, verbose=False),
    "global": partial(KNNWithMeans, neighborhood="global", verbose=False),
    "RPA": partial(RPA, min_overlap=2),
}
every_rule = pytest.mark.parametrize("make", RULES.values(), ids=RULES)


def fitted(trainset, measure, **options):
    return KNNBasic(sim_options={"name": measure, **options}, verbose=False).fit(trainset)


def assert_same_as_built_in(trainset, twin, **shared):
    ours = KNNBasic(sim_options=twin[1] | shared, verbose=False).fit(trainset).sim
    built_in = fitted(trainset, twin[0], **shared).sim
    others = ~np.eye(len(ours), dtype=bool)
    np.testing.assert_allclose(ours[others], built_in[others], rtol=0, atol=1e-9)


@pytest.mark.parametrize("twin", TWINS, ids=[name for name, _ in TWINS])
@pytest.mark.parametrize("kind", SCALES)
def test_gives_the_built_in_similarities(twin, kind):
    assert_same_as_built_in(random_trainset(kind, 1), twin)
    sparse = random_trainset(kind, 1, n_users=90, n_items=90, density=0.04)
    assert_same_as_built_in(sparse, twin, user_based=False)


@given(tiny_trainsets, st.sampled_from(TWINS[:-1]), st.booleans(), st.integers(0, 3))
def test_the_same_on_any_tiny_set(trainset, twin, user_based, min_support):
    # These two divide by the count, so they cannot take a pair without co-ratings.
    min_support = min_support or int(twin[0] in ("jmsd", "pearson_baseline"))
    assert_same_as_built_in(trainset, twin, user_based=user_based, min_support=min_support)


@pytest.mark.parametrize("density", [0.03, 0.5])
@pytest.mark.parametrize("min_support", [0, 1, 2])
def test_every_input_at_once(density, min_support):
    trainset = random_trainset("stars", 2, n_users=60, n_items=50, density=density)
    x, y = reference.sides(trainset, user_based=True)
    seen = {}

    def spy(
        count, a, b, n_y, scale, levels,
        sum_x, sum_y, sum_xy, sum_xx, sum_yy, sum_dd,
        centered_x, centered_y, centered_xy, centered_xx, centered_yy, centered_dd,
    ):  # fmt: skip
        seen[a.inner_id] = locals()
        return count

    counts = fitted(trainset, spy, min_support=min_support).sim
    assert seen
    for u, got in seen.items():
        others = got["b"].inner_id.tolist()
        assert sorted(others) == [
            v for v in range(len(x)) if len(x[u].keys() & x[v]) >= min_support
        ]
        assert np.array_equal(counts[u, others], got["count"])
        assert counts[u].sum() == got["count"].sum()
        assert (got["n_y"], got["scale"], list(got["levels"])) == (len(y), (1, 5), [1, 2, 3, 4, 5])
        all_found, all_expected = [], []
        for place, v in enumerate(others):
            raw = np.array([(x[u][i], x[v][i]) for i in x[u] if i in x[v]]).reshape(-1, 2)
            centred = raw - [reference.mean(x[u]), reference.mean(x[v])]
            for prefix, (p, q) in {"sum": raw.T, "centered": centred.T}.items():
                terms = {"x": p, "y": q, "xy": p * q, "xx": p * p, "yy": q * q, "dd": (p - q) ** 2}
                found = [got[f"{prefix}_{term}"][place] for term in terms]
                all_found += found
                all_expected += [each.sum() for each in terms.values()]
        assert np.allclose(all_found, all_expected)
        for profile, ids in ((got["a"], [u]), (got["b"], others)):
            rows = [list(x[each].values()) for each in ids]
            assert np.ravel(profile.raw_id).tolist() == [trainset.to_raw_uid(v) for v in ids]
            for name, of in {"count": len, "mean": np.mean, "std": np.std}.items():
                assert np.allclose(getattr(profile, name), [of(row) for row in rows])
            shares = [[row.count(level) / len(row) for level in range(1, 6)] for row in rows]
            assert np.allclose(profile.histogram, shares)


@every_rule
@pytest.mark.parametrize("user_based", [True, False])
def test_every_call_agrees_with_the_built_in(make, user_based, fold):
    trainset, testset = fold

    def answers(measure):
        algo = make(sim_options={"name": measure, "user_based": user_based}).fit(trainset)
        history = {"1": 5, "2": 1, "7": 4}
        return [
            [algo.predict(*row) for row in testset[:20]],
            algo.test(testset),
            list(algo.test_each_k(testset, [3, 9])),
            list(algo.recommend_all(3)),
            algo.recommend(history=history),
            algo.explain("3", "5"),
            algo.explain(None, "5", history=history),
            algo.get_neighbors(3, 10),
            algo.similar_items("3", measure="own"),
            algo.similar_users("3", measure=measure),
            algo.similar_items("3", measure={"name": measure, "min_support": 4}),
            algo.sim.tolist(),
            algo.recommend(history=history),
        ]

    assert answers(jmsd) == answers("jmsd")


@every_rule
def test_not_even_a_function_of_the_whole_block_depends_on_threads_or_cache(make):
    def blockwise(sum_xy):
        sum_xy -= sum_xy.mean()
        return sum_xy.cumsum() / len(sum_xy)

    trainset = random_trainset("continuous", 0, n_users=150, n_items=90, density=0.1)
    pairs, options = all_pairs(trainset), {"name": blockwise}
    expected = make(sim_options=options, n_threads=1).fit(trainset).test(pairs)
    for resources in ({"n_threads": 3}, {"cache_mb": 0}, {"cache_mb": 0.02, "n_threads": 2}):
        algo = make(sim_options=options, **resources).fit(trainset)
        assert [algo.predict(*pair) for pair in pairs[::331]] == expected[::331]
        assert algo.test(pairs) == expected


def content(a, b, features):
    return b.lookup(features) @ a.lookup(features)


@pytest.mark.parametrize("as_table", [dict, lambda rows: pd.DataFrame(rows).T])
def test_similarities_from_content(as_table, fold):
    trainset = fold[0]
    vectors = np.random.default_rng(0).random((200, 4))
    table = as_table({str(raw): row for raw, row in enumerate(vectors)})
    algo = fitted(trainset, content, features=table, user_based=False)
    assert algo.recommend(history={"1": 5})
    ordered = vectors[[int(trainset.to_raw_iid(i)) for i in trainset.all_items()]]
    np.testing.assert_allclose(algo.sim, ordered @ ordered.T)
    other = as_table({str(raw): row for raw, row in enumerate(vectors[::-1])})
    found = [
        algo.similar_items("3", measure={"name": content, "features": each})
        for each in (table, other, table)
    ]
    assert algo.similar_items("3", measure="own") == found[0] == found[2] != found[1]
    with pytest.raises(ValueError, match=r"not fitted to compare users.*measure="):
        algo.similar_users("3")
    with pytest.raises(ValueError, match="a history has none"):
        fitted(trainset, content, features=table).recommend(history={"1": 5})


def test_integer_ids_index_an_array():
    trainset = trainset_of([(7, 2, 3), (7, 0, 4), (9, 1, 5)])
    years = np.array([1990, 2000, 1993])
    algo = fitted(trainset, lambda a, b: years[b.raw_id] - years[a.raw_id], user_based=False)
    assert algo.sim.tolist() == [[0, -3, 7], [3, 0, 10], [-7, -10, 0]]


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        ({1: [1]}, ValueError, r"lacks 2 of the trainset's 2 users, such as '1'.* like 1\."),
        (pd.Series({"1": 1}), ValueError, "lacks 1 of .* such as '2'"),
        (pd.Series([1, 2, 3], ["1", "2", "2"]), ValueError, "several rows"),
        (np.ones(3), TypeError, "lookup takes a dict"),
    ],
)
def test_bad_tables(table, error, message):
    with pytest.raises(error, match=message):
        fitted(trainset_of([("1", "i", 1), ("2", "i", 2)]), content, features=table).predict(
            "1", "i"
        )


def raising(error):
    def fault(_):
        raise error

    return fault


def ctrl_c(sims):
    # Only the main thread hears a signal, and the others may be the ones that get here.
    if threading.current_thread() is not threading.main_thread():
        raise KeyboardInterrupt
    signal.raise_signal(signal.SIGINT)
    return sims


FAULTS = {
    "exception": (raising(KeyError("mine")), KeyError, "mine"),
    "stop": (raising(StopIteration), RuntimeError, "raised StopIteration"),
    "Ctrl-C": (ctrl_c, KeyboardInterrupt, None),
    "NaN": (lambda s: np.append(s[1:], np.nan), ValueError, r"comparing .* returned nan for"),
    "infinity": (lambda s: s / 0, ValueError, "returned inf for"),
    "short": (lambda s: s[1:], ValueError, r"The measure flaky, .* returned shape \(\d+,\)"),
    "column": (lambda s: s[:, None], ValueError, r"shape \(\d+, 1\)"),
    "scalar": (np.sum, ValueError, r"shape \(\)"),
    "nothing": (lambda s: None, TypeError, "returned None"),
    "complex": (lambda s: s + 1j, TypeError, "complex128"),
}


@pytest.fixture(scope="module")
def own_fold(data):
    """The algorithms on one of our own trainsets share what their lists learn."""
    return next(KFold(4, random_state=0).split(data))


@pytest.fixture(scope="module")
def healthy():
    """Each rule's answers without a fault."""
    return {}


@every_rule
@pytest.mark.parametrize(("fault", "error", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_reaches_the_caller_and_leaves_nothing_behind(
    make, fault, error, message, own_fold, healthy
):
    trainset, testset = own_fold
    calls_left = [np.inf]

    def flaky(count):
        calls_left[0] -= 1
        return capped(count) if calls_left[0] >= 0 else fault(capped(count))

    def new():
        return make(sim_options={"name": flaky, "user_based": True}, n_threads=3).fit(trainset)

    calls = [
        (30, lambda algo: algo.test(testset)),
        (30, lambda algo: [algo.predict(*row) for row in testset[:90]]),
        (30, lambda algo: list(algo.recommend_all(2))),
        (0, lambda algo: algo.explain("3", "5")),
        (0, lambda algo: algo.recommend(history={"1": 5, "2": 2})),
        (0, lambda algo: algo.get_neighbors(3, 5)),
        (0, lambda algo: algo.similar_items("3", measure=flaky)),
        (30, lambda algo: algo.sim.tolist()),
    ]
    if make not in healthy:
        healthy[make] = [call(new()) for _, call in calls]
    for (n_good, call), expected in zip(calls, healthy[make], strict=True):
        algo = new()
        calls_left[0] = n_good
        with pytest.raises(error, match=message):
            call(algo)
        calls_left[0] = np.inf
        assert call(algo) == expected


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exceptions have no notes")
def test_an_exception_says_where_it_arose(fold):
    with pytest.raises(ZeroDivisionError) as caught:
        fitted(fold[0], lambda count: 1 / 0).predict("3", "5")
    assert caught.value.__notes__ == ["The measure <lambda>, comparing user '3', raised this."]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        np.float32,
        lambda s: s > 0,
        lambda s: np.ma.array(s + (s == 0), mask=s == 0),
    ],
)
def test_any_array_of_real_numbers_will_do(convert, fold):
    found = fitted(fold[0], lambda count: convert(1.0 * (count > 2))).sim
    np.testing.assert_array_equal(found, fitted(fold[0], lambda count: count).sim > 2)


def test_the_function_cannot_change_the_model(fold):
    def vandal(b):
        means = b.mean
        means[:] = 0

    with pytest.raises(ValueError, match="read-only"):
        fitted(fold[0], vandal).predict("3", "5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": lambda sum_yx: 0}, "Unknown input 'sum_yx'. Did you mean 'sum_"),
        ({"name": content}, "content has a parameter .* 'features'"),
        ({"name": lambda *arguments: 0}, "asks for no input"),
        ({"name": lambda count, name=1: 0}, "option called 'name'"),
        ({"name": capped, "cpa": 1}, "Did you mean 'cap'"),
        ({"name": capped, "min_support": -1}, "min_support must be"),
        ({"name": shrunk, "center": "means"}, "Did you mean 'mean'"),
    ],
)
def test_bad_functions_and_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ISP(sim_options=options)


def test_options_reach_the_function(fold):
    class Mine(KNNBasic):
        def compute_similarities(self):
            return super().compute_similarities()

    expected = np.minimum(fitted(fold[0], lambda count: count).sim, 3) / 3
    for algo in (
        fitted(fold[0], capped, cap=3, shrinkage=1),
        fitted(fold[0], partial(capped, cap=3)),
        fitted(fold[0], lambda count, scale=1: capped(count, scale), scale=3),
        Mine(sim_options={"name": capped, "cap": 3, "mine": 1}).fit(fold[0]),
    ):
        np.testing.assert_array_equal(algo.sim, expected)


def test_grid_search_and_sweep(data):
    grid = {"sim_options": {"name": [capped], "cap": [2, 20]}, "k": [5]}
    search = GridSearchCV(ISP, grid, cv=KFold(2, random_state=0))
    search.fit(data)
    algos = [ISP(sim_options={"name": capped, "cap": cap}) for cap in (2, 20)]
    swept = [each["rmse"] for each in sweep(algos, data, [5], cv=2).summary()]
    assert search.cv_results["mean_test_rmse"] == pytest.approx(swept)
    assert swept[0] != swept[1]


@every_rule
def test_save_points_to_dump_which_works(make, fold, tmp_path):
    algo = make(sim_options={"name": capped, "cap": 3}).fit(fold[0])
    expected = algo.test(fold[1])
    with pytest.raises(ValueError, match=r"measure capped is a function.*surprise\.dump"):
        algo.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    dump.dump(tmp_path / "dump", algo=algo)
    assert dump.load(tmp_path / "dump")[1].test(fold[1]) == expected


SCRIPT = """
import numpy as np, pandas as pd
from distributed import Client, LocalCluster
from surprise.model_selection import cross_validate
from surprise_isp import ISP, KFold, make_ratings, sweep, write_recommendations

POWER = 2
def mine(count, cap=5):
    return np.minimum(count, cap) ** POWER

data, algo = make_ratings(60, 50, 900), ISP(sim_options={"name": mine, "cap": 3})
one, two = (cross_validate(algo, data, cv=KFold(2, random_state=0), n_jobs=n) for n in (1, 2))
assert one["test_rmse"].tolist() == two["test_rmse"].tolist()

loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
with LocalCluster(n_workers=1, **loopback) as cluster, Client(cluster) as client:
    here, there = (sweep(algo, data, [3], cv=2, client=each) for each in (None, client))
    assert [each["rmse"] for each in here] == [each["rmse"] for each in there]
    write_recommendations(algo.fit(data.build_full_trainset()), "here", 3)
    write_recommendations(algo, "there", 3, client=client)
assert pd.read_parquet("here").equals(pd.read_parquet("there"))
"""


def test_a_function_in_main_reaches_other_processes(tmp_path):
    """As in a notebook, this `__main__` has no file that a worker could import."""
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
