"""The contract for lists, histories, explanations and similar items."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from surprise.model_selection import KFold

from surprise_isp import ISP, ISPPlus, KNNBasic, KNNWithMeans, KNNWithZScore, metrics
from surprise_isp.recommend import ranking
from surprise_isp.similarity.registry import MEASURES

from .algorithms import every_algorithm
from .samples import SCALES, grid, random_trainset, trainset_of, worked_example


def history_of(trainset, user):
    return {trainset.to_raw_iid(i): r for i, r in trainset.ur[trainset.to_inner_uid(user)]}


@pytest.fixture(scope="module")
def fitted(data):
    """One fit for all the tests that only read a model."""
    trainset, _ = next(KFold(4, random_state=0).split(data))
    return cache(lambda make, **options: make(**options).fit(trainset))


@every_algorithm
def test_lists_are_sorted_unrated_and_estimated(make, fitted):
    algo = fitted(make)
    trainset = algo.trainset
    for user in map(trainset.to_raw_uid, range(0, trainset.n_users, 9)):
        whole, rated = algo.recommend(user, 10**9), history_of(trainset, user)
        assert sorted([*rated, *(r.item for r in whole)]) == sorted(trainset._raw2inner_id_items)
        assert [r.score for r in whole] == sorted((r.score for r in whole), reverse=True)
        assert algo.recommend(user, 3) == algo.recommend(user, 20)[:3]
        assert set(algo.recommend(user, 3)) <= set(whole)
        assert [r.estimate for r in whole] == [algo.predict(user, r.item).est for r in whole]
    firsts = [found[0].personalized for _, found in algo.recommend_all(1)]
    assert not any(firsts) if type(algo).__name__ == "MostPopular" else np.mean(firsts) > 0.9


@every_algorithm
def test_ranking_by_estimate(make, fitted):
    algo = fitted(make)
    trainset, rated = algo.trainset, history_of(algo.trainset, "5")
    for min_ratings, fewest in ((None, 5), (1, 1), (30, 30)):
        items = [i for i in trainset.all_items() if len(trainset.ir[i]) >= fewest]
        items.sort(key=lambda i: -len(trainset.ir[i]))
        unrated = [item for item in map(trainset.to_raw_iid, items) if item not in rated]
        unrated.sort(key=lambda item: -algo.predict("5", item, clip=False).est)
        found = algo.recommend("5", 20, rank_by="estimate", min_ratings=min_ratings)
        assert [r.item for r in found] == unrated[:20]


@every_algorithm
@pytest.mark.parametrize("rank_by", ["relevance", "estimate"])
def test_recommend_all_equals_recommend(make, rank_by, fitted, monkeypatch):
    algo = fitted(make)
    trainset = algo.trainset
    users = [trainset.to_raw_uid(u) for u in trainset.all_users()]
    expected = [(user, algo.recommend(user, 4, rank_by=rank_by)) for user in users]
    assert list(algo.recommend_all(4, rank_by=rank_by)) == expected
    monkeypatch.setattr(ranking, "_PAIRS_AT_ONCE", 1000)
    frugal = fitted(make, cache_mb=0, n_threads=1)
    found = list(frugal.recommend_all(4, [*users, "stranger"], rank_by=rank_by))
    assert found == [*expected, ("stranger", algo.recommend("stranger", 4, rank_by=rank_by))]


@every_algorithm
@pytest.mark.parametrize("kind", SCALES)
def test_explanations_add_up(make, kind):
    trainset = random_trainset(kind, 7, n_users=40, n_items=30)
    algo, history = make().fit(trainset), history_of(trainset, "u0")
    for user, item in [("u0", "i0"), ("u40", "i30"), ("u0", "i3"), ("new", "i0"), ("u0", "new")]:
        found, predicted = algo.explain(user, item), algo.predict(user, item, clip=False)
        assert found.base + sum(t.contribution for t in found.terms) == pytest.approx(predicted.est)
        assert (found.unclipped, found.estimate) == (predicted.est, algo.predict(user, item).est)
        assert len(found.terms) == predicted.details.get("actual_k", len(found.terms))
        assert sum(t.substituted for t in found.terms) == predicted.details.get("substituted", 0)
        for term in (term for term in found.terms if not term.substituted):
            rater, rated = (term.neighbor, item) if term.kind == "user" else (user, term.neighbor)
            assert term.rating == history_of(trainset, rater)[rated]
        assert f"{found.estimate:.4f}" in str(found).splitlines()[-1]
    for item, _, estimate, _ in algo.recommend(history=history, n=3):
        found = algo.explain(None, item, history=history)
        assert found.estimate == estimate
        assert found.base + sum(t.contribution for t in found.terms) == pytest.approx(
            found.unclipped
        )


@every_algorithm
def test_a_history_leaves_the_model_unchanged(make, fold):
    trainset, testset = fold
    algo = make().fit(trainset)
    before = algo.test(testset), algo.recommend("3")
    with pytest.warns(UserWarning, match="1 unknown item.* in history: 'missing'"):
        found = algo.recommend(history={"1": 5, "2": 1, "missing": 3}, n=200)
    assert len(found) == trainset.n_items - 2
    assert all(r.item not in ("1", "2") for r in found)
    assert found != algo.recommend(n=len(found))
    assert (algo.test(testset), algo.recommend("3")) == before
    assert algo.sim.size
    assert algo.recommend(history={"1": 5, "2": 1}, n=200) == found


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("user_based", [True, False])
def test_a_users_own_history_gives_their_list(name, user_based, fold):
    algo = KNNWithZScore(10, 1, {"name": name, "user_based": user_based}).fit(fold[0])
    found = algo.recommend(history=history_of(fold[0], "7"))
    assert found == [pytest.approx(entry) for entry in algo.recommend("7")]


@pytest.mark.parametrize("make", [ISP, ISPPlus, lambda: ISP(substitute="z_kl")])
def test_the_same_for_substitutes_and_the_blend(make, fold):
    algo = make().fit(fold[0])
    found = algo.recommend(history=history_of(fold[0], "7"))
    assert found == [pytest.approx(entry) for entry in algo.recommend("7")]


def test_strangers_get_well_liked_popular_items():
    algo = ISP().fit(grid("2 5 5 / 2 5 . / 2 5 . / 2 4 . / 2 . ."))
    found = algo.recommend("stranger")
    assert [r.item for r in found] == ["i2", "i1", "i3"]
    assert not any(r.personalized for r in found)
    assert algo.recommend() == algo.recommend(history={}) == found


def test_ties_go_to_the_item_seen_first():
    algo = KNNBasic().fit(trainset_of([("a", "x", 3), *(("b", item, 3) for item in "zyw")]))
    assert [r.item for r in algo.recommend("a")] == ["z", "y", "w"]


def test_candidates_and_exclusions(fold):
    algo = ISP().fit(fold[0])
    whole = algo.recommend("3", 1000)
    chosen = [r.item for r in whole[::5]]
    candidates = [*chosen, *history_of(fold[0], "3")]
    assert (
        algo.recommend("3", 4, candidates=candidates, exclude={chosen[0], "gone"}) == whole[5:25:5]
    )
    assert algo.recommend("3", candidates=[]) == []
    assert algo.recommend("3", 5, exclude=whole[:5]) == whole[5:10]
    assert algo.recommend("3", 1, exclude=whole[0]) == whole[1:2]
    assert algo.recommend("3", candidates=whole[7:9]) == whole[7:9]
    frame = pd.DataFrame({"item": chosen})
    for wrong in (frame, frame.to_numpy(), [(item, 4.0) for item in chosen], [chosen]):
        with pytest.raises(TypeError, match="exclude must"):
            algo.recommend("3", exclude=wrong)
    with pytest.warns(UserWarning, match="item 3 is unknown, but '3' exists"):
        algo.recommend("3", exclude=[3])
    with pytest.warns(UserWarning, match="user 3 is unknown, but '3' exists"):
        algo.recommend(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"user": "u1", "history": {"i1": 3}}, "not both"),
        ({"history": {"i1": 9}}, "item 'i1' must be a number from 1 to 5, got 9"),
        ({"history": {"i1": float("nan")}}, "got nan"),
        ({"history": {"i1": "4"}}, "got '4'"),
        ({"n": 0}, "n must be"),
        ({"rank_by": "estimates"}, "Did you mean 'estimate'"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(ValueError, match=message):
        ISP().fit(worked_example()).recommend(**arguments)


def test_a_subclasss_own_estimates_are_ranked(fold):
    class Contrary(KNNWithMeans):
        def estimate(self, u, i):
            return 6 - super().estimate(u, i)[0]

    algo = Contrary().fit(fold[0])
    assert all(r.estimate == algo.predict("3", r.item).est for r in algo.recommend("3"))
    with pytest.raises(ValueError, match="Contrary overrides"):
        algo.explain("3", "4")


@every_algorithm
def test_similar_items_and_users(make, fold):
    trainset, _ = fold
    algo = make().fit(trainset)
    if algo.sim_options["user_based"]:
        found, to_raw = algo.similar_users(trainset.to_raw_uid(0), 5), trainset.to_raw_uid
    else:
        found = algo.similar_items(trainset.to_raw_iid(0), 5, measure="own")
        to_raw = trainset.to_raw_iid
    assert found == [(to_raw(x), algo.sim[0, x]) for x in algo.get_neighbors(0, 5)]
    jaccard = KNNBasic(sim_options={"name": "jaccard"}).fit(trainset)
    assert algo.similar_users("3", measure="jaccard") == jaccard.similar_users("3")
    assert algo.similar_items("3", measure={"name": "jaccard"}) == jaccard.similar_items(
        "3", measure="own"
    )
    with pytest.raises(ValueError, match=r"item 3 is not in the model.*'3' exists"):
        algo.similar_items(3)


@pytest.mark.filterwarnings("ignore:1 of 2 users with a relevant item have no list")
def test_ranking_metrics_by_hand():
    trainset = grid("3 . . . . / . 3 . . . / . . 3 3 3")
    held_out = [("u1", "i2", 5), ("u1", "i3", 4), ("u1", "i4", 3), ("u2", "i1", 5), ("u3", "i1", 1)]
    lists = {"u1": ["i4", "i3", "i2"], "u3": ["i1"]}
    second = 1 / np.log2(3)
    assert metrics.ndcg(lists, held_out, trainset, 2) == pytest.approx(second / (1 + second) / 2)
    assert metrics.precision_at_n(lists, held_out, trainset, 3) == pytest.approx(1 / 3)
    assert metrics.recall_at_n(lists, held_out, trainset, 2) == 0.25
    assert metrics.coverage(lists, trainset, 2) == 0.6
