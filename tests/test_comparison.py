"""Lists, breakdowns, tuning and tables in a comparison."""

import json
import pickle
import warnings
from collections import Counter, defaultdict
from functools import partial
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import surprise
from click.testing import CliRunner
from surprise.model_selection import GridSearchCV

from surprise_isp import (
    ISP,
    Comparison,
    ISPPlus,
    KFold,
    KNNBaseline,
    KNNBasic,
    MostPopular,
    Thinned,
    TimeSplit,
    Trending,
    compare,
    load_ratings,
    make_ratings,
    metrics,
    plot_sweep,
    recommendation_frame,
    sweep,
    tune,
    with_lists,
)
from surprise_isp.cli import main
from surprise_isp.evaluation import trial
from surprise_isp.recommend import models as list_models
from surprise_isp.runtime import memory

from .samples import grid, trainset_of

TIMED = make_ratings(200, 120, 4000, seed=1, times=True)
[(PAST, FUTURE)] = TimeSplit().split(TIMED)
LATE = round(np.quantile([row[3] for row in TIMED.raw_ratings], 0.7))
TEST_USERS = list(dict.fromkeys(row[0] for row in FUTURE))
BY_NEIGHBORS = {"top_n": 10, "rank_by": "neighbors"}
LIST_METRICS = ("ndcg", "precision_at_n", "recall_at_n", "coverage", "novelty")


def svd(**options):
    return surprise.SVD(n_factors=3, n_epochs=5, random_state=0, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("new_users", [False, True])
def test_the_list_metrics_agree_with_compare(new_users):
    results = compare(ISP(), TIMED, TimeSplit(), top_n=5, new_users=new_users)
    known = PAST.ratings.users.raw
    liking = {user for user, _, rating in FUTURE if rating > PAST.global_mean} - set(known)
    users = [*known, *liking] if new_users else None
    lists = dict(ISP().fit(PAST).recommend_all(5, users))
    found = metrics.list_summary(lists, FUTURE, PAST, 5, new_users=new_users)
    assert found == pytest.approx({key: results[0][key] for key in found})
    assert found["ndcg"] == metrics.ndcg(lists, FUTURE, PAST, 5, new_users=new_users) > 0
    assert found["novelty"] == metrics.novelty(lists, PAST, 5)
    assert found["n_fallback_users"] == len(liking) > 0
    assert f"{len(liking)} new users can get only the fallback list" in str(results)


def test_users_without_a_list_are_never_silent_zeros():
    lists = dict(ISP().fit(PAST).recommend_all())
    with pytest.warns(UserWarning, match="have no list"):
        counted = metrics.ndcg(lists, FUTURE, PAST, new_users=True)
    assert counted < metrics.ndcg(lists, FUTURE, PAST)
    with pytest.warns(UserWarning, match="pass user ids as str"):
        metrics.ndcg(lists, [(int(user), *rest) for user, *rest in FUTURE], PAST)


def test_novelty_and_new_items_by_hand():
    trainset = grid("3 3 3 . / 3 3 . 3 / 3 . . .")
    assert metrics.novelty({"u1": ["i4"], "u3": ["i2", "i3", "i1"]}, trainset, 2) == 3
    assert metrics.novelty({"u1": ["i1", "unseen"]}, trainset) == 3
    held_out = [("u1", "new", 5), ("u1", "new", 4), ("u1", "newer", 5)]
    assert metrics.recall_at_n({"u1": ["unseen", "new"]}, held_out, trainset, 10**12) == 0.5


@pytest.mark.parametrize("make", [svd, lambda: surprise.KNNBasic(2, verbose=False), ISP])
@pytest.mark.parametrize("rank_by", ["relevance", "estimate"])
def test_any_algorithm_gets_the_lists_of_with_lists(make, rank_by):
    users = list(dict.fromkeys([*PAST.ratings.users.raw, *TEST_USERS]))
    lists = with_lists(make()).fit(PAST).recommend_all(7, users, rank_by=rank_by)
    expected = metrics.list_summary(lists, FUTURE, PAST, 7, new_users=True)
    results = compare(make(), TIMED, TimeSplit(), top_n=7, new_users=True, rank_by=rank_by)
    assert {key: results[0][key] for key in expected} == pytest.approx(expected)
    assert str(results).index(f'rank_by="{rank_by}"') < str(results).index("nDCG@7")


class Proxy(surprise.AlgoBase):
    """Another algorithm's predictions, and no sign of whose they are."""

    def __init__(self, make):
        super().__init__()
        self.make = make

    def fit(self, trainset):
        self.inner = self.make().fit(trainset)
        return super().fit(trainset)

    def estimate(self, u, i):
        return self.inner.estimate(u, i)


@pytest.mark.parametrize("kind", [ISP, ISPPlus, KNNBaseline])
def test_identical_predictions_give_identical_figures(kind):
    class Subclass(kind):
        def estimate(self, u, i):
            return super().estimate(u, i)

    make = partial(kind, verbose=False)
    algos = [make(), with_lists(make()), Subclass(verbose=False), Proxy(make)]
    algos += [surprise.KNNBaseline(verbose=False)] * (kind is KNNBaseline)
    results = compare(algos, TIMED, TimeSplit(), top_n=5, max_users=60)
    assert len({tuple(record[key] for key in LIST_METRICS) for record in results}) == 1
    assert results[0]["ndcg"] > 0
    assert not any(row["distinguishable"] for row in results.differences)


def test_the_list_model_is_shown_without_estimates_and_baselines_keep_their_lists():
    class Mean(surprise.AlgoBase):
        def estimate(self, u, i):
            return self.trainset.global_mean

    cv = TimeSplit(0.4, 2)
    results = compare([Mean(), ISP(), MostPopular()], TIMED, cv, top_n=5)
    mean, isp, popular = results.summary()
    assert results.without_estimates == pytest.approx({key: mean[key] for key in LIST_METRICS})
    assert f"the list model scores nDCG@5 {mean['ndcg']:.4f}" in str(results)
    assert len({mean["ndcg"], isp["ndcg"], popular["ndcg"]}) == 3
    assert "own lists: MostPopular" in str(results)
    for rank_by in ("estimate", "neighbors"):
        others = compare(MostPopular(), TIMED, cv, top_n=5, rank_by=rank_by)
        assert others.summary()[0]["ndcg"] == popular["ndcg"]
        assert others.without_estimates is None


def noise(a, b):
    return np.sin(12.9898 * a.inner_id + 78.233 * b.inner_id) * 43758.5453 % 1


def test_by_neighbors_noise_is_far_behind_and_no_measure_is_skipped():
    def knn(name):
        return KNNBasic(sim_options={"name": name, "user_based": False}, verbose=False)

    data, options = make_ratings(300, 600, 9000), {"top_n": 10, "rank_by": "neighbors"}
    algos = {"jaccard": knn("jaccard"), "noise": knn(noise), "SVD": svd(), "plus": ISPPlus()}
    with pytest.warns(UserWarning, match="Skipped (SVD|plus).*one similarity measure"):
        results = compare(algos, data, 2, **options)
    assert list(results.skipped) == ["SVD", "plus"]
    jaccard, hashed = results.summary()
    assert hashed["ndcg"] < jaccard["ndcg"] / 2
    trainset, testset = next(KFold(2, random_state=0).split(data))
    lists = algos["jaccard"].fit(trainset).recommend_all(rank_by="neighbors")
    assert results[0]["ndcg"] == metrics.ndcg(lists, testset, trainset)


def test_by_neighbors_each_k_is_swept_and_surprises_knn_equals_ours():
    algos = [kind(verbose=False) for kind in (KNNBasic, surprise.KNNBasic)]
    found = [r["ndcg"] for r in sweep(algos, TIMED, [2, 20], TimeSplit(), **BY_NEIGHBORS)]
    tuned = tune(KNNBasic, {"k": [2, 20]}, TIMED, TimeSplit(), metric="ndcg", rank_by="neighbors")
    assert found[:2] == found[2:] == [record["ndcg"] for record in tuned]
    assert found[0] != found[1]


def test_a_diverged_algorithm_is_skipped_and_the_rest_are_kept():
    with pytest.warns(UserWarning, match="Skipped lr_all=5.*diverged"):
        found = tune(svd, {"lr_all": [0.01, 5]}, TIMED, TimeSplit(per_user=True), metric="ndcg")
    assert found.best_params == {"lr_all": 0.01}


def test_all_are_scored_on_one_sample_if_a_bare_algorithm_is_slow(monkeypatch):
    monkeypatch.setattr(trial, "_MOST_ESTIMATES", 2 * 30 * 120)
    monkeypatch.setattr(trial, "_SMALLEST_SAMPLE", 1)
    asked = defaultdict(set)

    class Recorded:
        def predict(self, user, item, r_ui=None, clip=True, verbose=False):
            if not clip:
                asked[type(self)].add(user)
            return super().predict(user, item, r_ui, clip, verbose)

    class Bare(Recorded, surprise.BaselineOnly):
        pass

    class Ours(Recorded, ISP):
        pass

    options = {"top_n": 5, "rank_by": "estimate"}
    results = compare([Ours(), Bare(verbose=False)], TIMED, 2, **options)
    assert asked[Ours] == asked[Bare]
    assert 30 < len(asked[Bare]) <= 62
    assert "max_users" in str(results)
    size = results[0]["n_list_users"]
    alone, whole = (compare(ISP(), TIMED, 2, max_users=most, **options) for most in (size, 1000))
    assert [alone[0][key] for key in LIST_METRICS] == [results[0][key] for key in LIST_METRICS]
    assert whole[0]["n_list_users"] > 100
    assert "max_users" not in str(whole)


@pytest.mark.parametrize("cv", [TimeSplit(), surprise.model_selection.KFold(2, random_state=0)])
def test_a_fold_builds_its_lists_and_its_item_model_once(cv, monkeypatch):
    entries, models = [], []

    class Bare(surprise.BaselineOnly):
        def fit(self, trainset):
            entries.append(trainset.ur)
            return super().fit(trainset)

    def learn(*arguments, real=list_models.learn_ranker):
        models.append(object())
        return real(*arguments)

    monkeypatch.setattr(list_models, "learn_ranker", learn)
    bare = Bare(verbose=False)
    results = compare([bare, with_lists(bare), ISP(), with_lists(bare)], TIMED, cv, top_n=5)
    assert len(set(map(id, entries))) == len(set(map(id, models))) == cv.n_splits
    names = [summary["algorithm"] for summary in results.summary()]
    assert names == ["Bare", "Bare with lists", "ISP", "Bare with lists (2)"]
    assert not hasattr(bare, "trainset")
    trainset, testset = next(cv.split(TIMED))
    plain, wrapped = results[0], results[cv.n_splits]
    lists = with_lists(bare).fit(trainset).recommend_all(5)
    assert wrapped["rmse"] == plain["rmse"]
    assert wrapped["ndcg"] == metrics.ndcg(lists, testset, trainset, 5) == plain["ndcg"]


def test_a_wrapped_algorithm_is_swept_and_checked_for_memory(data, monkeypatch):
    knn = surprise.KNNBasic(verbose=False)
    results = sweep([knn, with_lists(knn)], data, [1, 9], cv=2, top_n=3, max_users=10)
    assert [r["rmse"] for r in results[:4]] == [r["rmse"] for r in results[4:]]
    assert [r["k"] for r in results[4:]] == [1, 9, 1, 9]
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 200_000)
    monkeypatch.setattr(memory, "available_bytes", lambda: 200_000)
    with pytest.warns(UserWarning, match="Skipped KNNBasic with lists.*matrices needs"):
        assert not compare(with_lists(knn), data, cv=2)


def test_only_a_split_by_time_shows_what_is_trending():
    data, algos = make_ratings(times=True), [MostPopular(), Trending()]
    differences = compare(algos, data, TimeSplit(0.05), top_n=10).differences
    popular = next(row for row in differences if row["metric"] == "ndcg")
    assert (popular["best"], popular["distinguishable"]) == ("Trending", True)
    with pytest.raises(ValueError, match="TimeSplit"):
        compare(algos, data)


def test_a_sweep_ranks_with_each_k():
    swept = sweep(
        surprise.KNNBasic(verbose=False), TIMED, [1, 20], TimeSplit(), top_n=5, max_users=30
    )
    each = compare(
        [surprise.KNNBasic(k, verbose=False) for k in (1, 20)],
        TIMED,
        TimeSplit(),
        top_n=5,
        max_users=30,
    )
    assert [r["novelty"] for r in swept] == [r["novelty"] for r in each]
    assert swept[0]["novelty"] != swept[1]["novelty"]


def test_predictions_in_another_order_are_scored_as_they_are():
    class Backwards(ISP):
        def test(self, testset):
            return super().test(testset)[::-1]

    plain, backwards = compare([ISP(), Backwards()], TIMED, TimeSplit())
    assert backwards["rmse"] == pytest.approx(plain["rmse"])


@pytest.mark.parametrize(("breakdown", "few"), [(True, 10), (4, 4)])
def test_a_breakdown_scores_each_group_of_test_ratings(breakdown, few):
    results = compare(ISP(), TIMED, TimeSplit(), top_n=5, breakdown=breakdown)
    assert results[0]["ndcg"] == compare(ISP(), TIMED, TimeSplit(), top_n=5)[0]["ndcg"]
    algo = ISP().fit(PAST)
    lists, predictions = dict(algo.recommend_all(5, TEST_USERS)), algo.test(FUTURE)
    assert len(results.breakdown) == 6
    for (side, level), [found] in results.breakdown.items():
        place = ["user", "item"].index(side)
        counts = Counter(row[place] for row in PAST.build_testset())
        allowed = {"none": [0], "few": range(1, few + 1), "many": range(few + 1, 1000)}[level]
        own = [p for p in predictions if counts[p[place]] in allowed]
        assert found["n_ratings"] == len(own)
        assert found["rmse"] == pytest.approx(surprise.accuracy.rmse(own, verbose=False))
        expected = metrics.ndcg(lists, own, PAST, 5, new_users=side == "user")
        assert found["ndcg"] == pytest.approx(expected)
    assert "Item's ratings" in str(results)


def test_a_fold_without_a_group_stays_out_of_its_mean():
    results = compare(ISP(), make_ratings(60, 60, 600), cv=20, breakdown=True)
    errors = [record["mae"] for record in results.breakdown["item", "none"]]
    assert np.isnan(errors).any()
    assert results.breakdown["item", "none"].summary()[0]["mae"] == np.nanmean(errors)


@pytest.mark.parametrize(
    ("algo_class", "options"),
    [
        (ISP, {"k": [20, 2], "sim_options": {"name": ["msd", "jaccard"], "user_based": [False]}}),
        (svd, {"reg_all": [0.02, 1], "lr_all": [0.001, 0.02]}),
    ],
)
def test_tuning_on_rmse_agrees_with_surprises_search(algo_class, options, data):
    search = GridSearchCV(algo_class, options, cv=KFold(2, random_state=0))
    search.fit(data)
    found = tune(algo_class, options, data, cv=2)
    assert found.best_params == search.best_params["rmse"]
    assert found.best_score == pytest.approx(search.best_score["rmse"])
    assert len(found.summary()) == len(found.params) == 4
    assert not hasattr(found.best_estimator, "trainset")
    assert compare(found.best_estimator, data, 2).summary()[0]["rmse"] == found.best_score


def test_tuning_on_ndcg():
    grids = [{"k": np.array([1, 30])}, {"k": 5, "sim_options": [{"name": "msd"}]}]
    found = tune(ISP, grids, TIMED, TimeSplit(), metric="ndcg")
    settings = [{"k": 1}, {"k": 30}, {"k": 5, "sim_options": {"name": "msd"}}]
    each = compare([ISP(**setting) for setting in settings], TIMED, TimeSplit(), top_n=10)
    scores = [record["ndcg"] for record in each]
    assert [record["algorithm"] for record in found] == ["k=1", "k=30", "k=5, name=msd"]
    assert (found.best_score, found.best_params) == (max(scores), settings[np.argmax(scores)])
    assert str(pickle.loads(pickle.dumps(found))).endswith(f"Best by ndcg: {found.best_params}")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tune(ISP, {"k": [1]}, TIMED, metric="nDGC"), "Did you mean 'ndcg'"),
        (lambda: tune(ISP, {"k": []}, TIMED), "no values for 'k'"),
        (lambda: tune(ISP(), {"k": [1]}, TIMED), "a class such as ISP"),
        (lambda: tune(ISP, {"kk": [1]}, TIMED), "Did you mean 'k'"),
        (lambda: tune(ISP, ["k"], TIMED), "must be a dict"),
        (lambda: sweep(ISP(), TIMED, [1], topn=3), "Did you mean 'top_n'"),
        (lambda: compare(ISP(), TIMED, top_n=3, rank_by="neighbours"), "Did you mean 'neighbors'"),
        (lambda: compare(ISP(), TIMED, rank_by="estimate"), "needs top_n"),
        (lambda: compare(ISP(), TIMED, baseline="IPS"), "Unknown baseline"),
        (lambda: compare(ISP(), TIMED, baseline=ISP()), "one of algos"),
        (lambda: compare(svd(), TIMED, baseline="SVD", **BY_NEIGHBORS), "cannot be the baseline"),
        (lambda: sweep(ISP(), TIMED, [1, 2], baseline=("ISP", 3)), "not run with k=3"),
        (lambda: tune(ISP, {"k": [1, 2]}, TIMED, baseline={"k": 3}), "fits 0"),
        (lambda: compare(ISP(), TIMED, max_users=0), "max_users"),
        (lambda: compare(ISP(), TIMED, breakdown="user"), "breakdown"),
        (lambda: compare(ISP(), TIMED, 2).best("ndcg"), "needs top_n"),
        (lambda: recommendation_frame(svd()), "with_lists"),
    ],
)
def test_bad_requests_say_why(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_tuning_keeps_apart_settings_that_print_alike(data):
    swapped = [
        {"sim_options": {"name": a}, "substitute": {"name": b}}
        for a, b in (("z_kl", "vague_kl"), ("vague_kl", "z_kl"))
    ]
    found = tune(ISP, swapped, data, 2)
    assert list(found.params.values()) == swapped
    assert found[0]["algorithm"] == "sim_options.name=z_kl, substitute.name=vague_kl"
    lambdas = {"sim_options": {"name": [lambda count: count, lambda count: 1 / count]}}
    assert len({each["rmse"] for each in tune(ISP, lambdas, data, 2).summary()}) == 2


def test_few_users_and_mostly_unknown_ones_are_pointed_out():
    rng = np.random.default_rng(0)
    # Users come one after another, and only the first 25 ever return.
    rows = [
        (u, i, r, int(u) + 1000 * (int(u) < 25 and rng.random() < 0.3))
        for u, i, r, _ in TIMED.raw_ratings
    ]
    data = load_ratings(rows, timestamp=3)
    with pytest.warns(UserWarning, match=r"too few users.*TimeSplit\(per_user=True\)"):
        found = tune(ISP, {"k": [1, 40]}, data, TimeSplit(0.4), metric="ndcg")
    assert not any(row["distinguishable"] for row in found.differences if row["metric"] == "ndcg")
    assert "from too few users to trust" in str(found)
    assert 0 < str(found).index("by users without training ratings") < str(found).index("nDCG")
    per_user = str(tune(ISP, {"k": [1, 40]}, TIMED, TimeSplit(per_user=True), metric="ndcg"))
    assert "too few" not in per_user
    assert "without training ratings" not in per_user


def test_differences_from_a_baseline(data):
    algos = {"a": ISP(), "b": ISP(sim_options={"name": "msd"}), "svd": svd()}
    plain = sweep(algos, data, [2, 20], cv=2)
    means = {(s["algorithm"], s["k"]): s["rmse"] for s in plain.summary()}
    for baseline, against in (
        (algos["svd"], [("svd", None)] * 5),
        ("b", [("b", 2), ("b", 20), ("b", 2), ("b", 20), ("b", 20)]),
        (("b", 2), [("b", 2)] * 5),
    ):
        results = sweep(algos, data, [2, 20], cv=2, baseline=baseline)
        rows = [row for row in results.differences if row["metric"] == "rmse"]
        assert [(row["baseline"], row["baseline_k"]) for row in rows] == against
        expected = [means[own] - means[other] for own, other in zip(means, against, strict=True)]
        assert [row["difference"] for row in rows] == pytest.approx(expected, abs=1e-9)
        assert "Minus the baseline" in str(results)
        assert results.to_latex() == plain.to_latex()
    frame = results.to_frame().query("metric == 'rmse'")
    assert frame["p_holm"].tolist() == [row["p_holm"] for row in rows]
    tuned = tune(ISP, {"k": [2, 20]}, data, 2, baseline={"k": 2})
    assert {row["baseline_k"] for row in tuned.differences} == {2}


def test_tables_for_a_paper_bold_the_best_and_keep_names_as_text(data):
    results = compare({r"[a_b] 5% <&> \x|$y$": ISP(), "007": ISP(1)}, data, cv=2, top_n=3)
    good, bad = (f"{summary['rmse']:.4f}" for summary in results.summary())
    lines = results.to_latex(["rmse", "novelty"]).splitlines()
    assert lines[2] == r"Algorithm & k & RMSE & Novelty \\"
    name = r"{[}a\_b] 5\% \textless{}\&\textgreater{} \textbackslash x\textbar{}\$y\$"
    assert lines[4].split(" & ")[:3] == [name, "40", rf"\textbf{{{good}}}"]
    assert lines[5].split(" & ")[:3] == ["007", "1", bad]
    assert "".join(lines).count("textbf") == 1
    assert any(line.startswith('% Lists by rank_by="relevance"') for line in lines)

    pytest.importorskip("tabulate")
    rows = [line.split(" | ") for line in results.to_markdown(["rmse"]).splitlines()[2:4]]
    assert [[cell.strip(" |") for cell in row] for row in rows] == [
        [r"\[a\_b\] 5% \<\&\> \\x\|\$y\$", "40", f"**{good}**"],
        ["007", "1", bad],
    ]


def test_twelve_series_can_be_told_apart():
    names = [f"a rather long name for measure number {n}" for n in range(12)]
    results = Comparison(
        {"algorithm": name, "fold": 0, "k": k, "rmse": n + 1 / k}
        for n, name in enumerate(names)
        for k in (1, 2)
    )
    figure = plot_sweep(results, metrics=["rmse"])
    figure.draw_without_rendering()
    [panel], [legend] = figure.axes, figure.legends
    assert len({line.get_color() for line in panel.lines}) == 12
    assert len({line.get_marker() for line in panel.lines}) == 12
    inside, box = panel.get_window_extent(), legend.get_window_extent()
    assert 3 * figure.dpi < inside.width < inside.x1 <= box.x0 < box.x1 <= figure.bbox.x1
    assert 0 <= box.y0 < box.y1 <= figure.bbox.y1


@pytest.mark.parametrize("outlier", [-1000, 1000])
def test_an_outlier_does_not_squeeze_the_other_series(outlier):
    levels = [outlier, *range(11)]
    results = Comparison(
        {"algorithm": str(level), "fold": 0, "k": k, "f1": level}
        for level in levels
        for k in (1, 2)
    )
    limits = [panel.get_ylim() for panel in plot_sweep(results, metrics=["f1"]).axes]
    assert any(low < 0 and 10 < high < low + 15 for low, high in limits)
    assert any(low < outlier < high for low, high in limits)


def test_compare_reads_frames_and_files(tmp_path):
    frame = pd.DataFrame(TIMED.raw_ratings, columns=["user", "item", "rating", "timestamp"])
    frame.to_csv(tmp_path / "ratings.csv", index=False)
    sources = TIMED, frame, tmp_path / "ratings.csv", str(tmp_path / "ratings.csv")
    assert len({compare(ISP(), source, TimeSplit())[0]["rmse"] for source in sources}) == 1


def test_a_comparison_as_a_frame(data):
    results = compare([ISP(), svd()], data, cv=2, top_n=3, breakdown=True)
    frame = results.to_frame().set_index(["side", "training_ratings", "algorithm", "metric"])
    assert frame.index.is_unique
    for group, part in {("all", "all"): results, **results.breakdown}.items():
        row, summary = frame.loc[(*group, "SVD", "mae")], part.summary()[1]
        assert (row["mean"], row["std"]) == (summary["mae"], summary["mae_std"])
        assert row["difference"] == part.differences[1]["difference"]
    assert list(compare(ISP(), data, cv=2).to_frame())[:3] == ["algorithm", "k", "metric"]


def test_lists_as_a_frame():
    algo, users = ISP().fit(PAST), TEST_USERS[:30]
    frame = recommendation_frame(algo, 3, users, exclude=["1"])
    assert list(frame.itertuples(index=False)) == [
        (user, rank, *entry)
        for user, found in algo.recommend_all(3, users, exclude=["1"])
        for rank, entry in enumerate(found, 1)
    ]
    assert recommendation_frame(algo, 1, titles={}).shape == (PAST.n_users, 7)
    assert list(recommendation_frame(algo, users=[])) == list(frame)


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, _attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_notebook_tables_keep_names_and_ids_as_text(data):
    name = "<script>$x$ &amp; 007</script>"
    rows = [
        (user, name if item == "i1" else item, r)
        for user, item, r in grid("5 4 . / 1 2 1 / 4 5 5").build_testset()
    ]
    explanation = ISP(sim_options={"name": "msd"}).fit(trainset_of(rows)).explain("u1", "i3")
    results = compare({name: ISP(), "other": ISP(5)}, data, cv=2, top_n=3, breakdown=True)
    for page in map(Page, (explanation, results, results.differences)):
        assert page.tags <= {"table", "thead", "tbody", "tr", "th", "td", "span", "p"}
        assert name in "".join(page.texts)
        assert max(text.count("$") for text in page.texts) == 1


def test_rank_by_baseline_and_tables_on_the_command_line(data, tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("\n".join(",".join(map(str, row[:3])) for row in data.raw_ratings))
    command = f"compare {path} --algo ISP --algo ISP:name=jaccard --algo SVD --folds 2".split()
    command += ["--rank-by", "neighbors", "--baseline", "ISP"]
    algos = {"ISP": ISP(), "ISP:name=jaccard": ISP(sim_options={"name": "jaccard"})}
    expected = compare(algos, load_ratings(path), 2, baseline="ISP", **BY_NEIGHBORS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
        latex = CliRunner().invoke(main, [*command, "--table", "latex"]).stdout
    assert found["differences"] == expected.differences
    assert (found["rank_by"], list(found["skipped"])) == ("neighbors", ["SVD"])
    assert latex == expected.to_latex()


def test_results_pickled_before_there_were_intervals_still_show():
    old = Comparison.__new__(Comparison)
    old += [{"algorithm": "ISP", "fold": f, "k": 40, "rmse": 1 + f / 5, "time": 1} for f in (0, 1)]
    old.skipped = {}
    old = pickle.loads(pickle.dumps(old))
    assert str(old).splitlines()[1].split() == ["ISP", "40", "1.1000", "(.100)", "1.000"]
    assert "1.1000" in old._repr_html_()
    assert old.to_frame()["mean"].tolist() == [1.1, 1]


@pytest.mark.parametrize(
    ("options", "cv"),
    [
        ("--split time", TimeSplit()),
        ("--split time --folds 2 --test-size 0.3", TimeSplit(0.3, 2)),
        ("--split user-time --test-size 1", TimeSplit(1, per_user=True)),
        (f"--split time --test-from {LATE:.0f} --keep 0.5", Thinned(TimeSplit(at=LATE), 0.5)),
    ],
)
def test_splits_on_the_command_line(options, cv, tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("\n".join(",".join(map(str, row)) for row in TIMED.raw_ratings))
    command = ["compare", str(path), "--algo", "ISP", "--algo", "ISPZ", *options.split()]
    command += ["--ranking", "--new-users", "--max-users", "50", "--breakdown", "--intervals"]
    asked = {"top_n": 10, "new_users": True, "max_users": 50, "breakdown": True}
    [expected] = compare(ISP(), load_ratings(path), cv, **asked).summary()
    found = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert found["summary"][0]["ndcg"] == expected["ndcg"]
    assert found["differences"]
    assert found["breakdown"][0]["side"] == "user"
    printed = CliRunner().invoke(main, command).stdout
    assert f"{expected['ndcg']:.4f}" in printed
    assert "Minus the best" in printed


@pytest.mark.parametrize(
    "options",
    [
        "--folds 1",
        "--test-size 0.1",
        "--new-users",
        "--test-from 2020-01-01",
        "--table latex --json",
    ],
)
def test_options_that_cannot_apply_are_refused(options):
    result = CliRunner().invoke(main, ["compare", *options.split()])
    assert result.exit_code == 1
    assert options.split()[0] in result.stderr
