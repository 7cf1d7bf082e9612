from dataclasses import replace

import numpy as np
import pytest
import surprise

from surprise_isp import ISPPlus, KFold, KNNBaseline, compare, make_ratings
from surprise_isp.blend import learning, panel
from surprise_isp.blend.terms import TERMS
from surprise_isp.data.baselines import BaselineOptions
from surprise_isp.data.trainset import read_trainset

from .samples import all_pairs, random_rows, trainset_of


def estimates(algo, pairs):
    return algo.predict_many([p[0] for p in pairs], [p[1] for p in pairs], clip=False)


def test_no_rating_informs_its_own_terms(fold):
    """Changing the held-out ratings changes the targets, and nothing that predicts them."""
    ratings = read_trainset(fold[0])
    for rows in learning.held_out_rows(ratings.by_user.n_entries, np.random.RandomState(0))[:3]:
        values = ratings.by_user.data.copy()
        # Trading them keeps the overall spread, which is only the unit of the features.
        values[rows] = values[rows[::-1]]
        by_user = ratings.by_user.with_data(values)
        traded = replace(ratings, by_user=by_user, by_item=by_user.transposed())
        before, after = (
            learning.Learner(each, TERMS, BaselineOptions(), 1).examples(rows)
            for each in (ratings, traded)
        )
        for name in ("users", "items", "sums"):
            np.testing.assert_allclose(getattr(after, name), getattr(before, name), atol=1e-12)
        assert np.abs(after.misses - before.misses).max() > 1


def test_held_out_rounds_do_not_overlap():
    rounds = learning.held_out_rows(95, np.random.RandomState(0))
    assert sorted(np.concatenate(rounds)) == list(range(95))
    assert max(map(len, rounds)) == 10


@pytest.mark.parametrize("most_met", [2000, 10])
def test_weighted_sums_match_a_slow_reference(fold, monkeypatch, most_met):
    monkeypatch.setattr(panel, "MOST_MET", most_met)
    trainset = fold[0]
    algo = ISPPlus().fit(trainset)
    evidence = algo._engine(algo.fitted_state)._source
    residual = {
        (u, i): (r - trainset.global_mean - algo.bu[u] - algo.bi[i]) / evidence.unit
        for u, i, r in trainset.all_ratings()
    }
    for scorer in evidence.scorers:
        term, members = scorer.term, scorer.panel.members.tolist()
        assert (len(members) < len(scorer.panel.places)) == (most_met == 10)
        if most_met == 10 and term.name.endswith("kl"):
            continue
        options = {"name": term.name, "user_based": term.user_based, **term.options}
        knn = KNNBaseline(sim_options=options, bsl_options=algo.bsl_options).fit(trainset)
        for u, i in [(0, 0), (5, 9), (20, 3), (3, 40)]:
            x, y = knn.switch(u, i)
            others = [b for b, _ in knn.yr[y] if b != x and knn.sim[x, b] > 0 and b in members]
            if most_met == 10:
                others.sort()
            others.sort(key=lambda b: -round(knn.sim[x, b], 12))
            for pool, found in zip(term.pools, scorer.kernel.sums(x, y), strict=True):
                chosen = others[: pool.k or None]
                weights = knn.sim[x, chosen] ** pool.power
                values = [residual[knn.switch(b, y)] for b in chosen]
                total = weights @ (knn.bx[chosen] / evidence.unit if pool.of_biases else values)
                assert found == pytest.approx((total, weights.sum()), rel=1e-9, abs=1e-15)


def test_a_bounded_panel_serves_histories_and_explanations(fold, monkeypatch):
    monkeypatch.setattr(panel, "MOST_MET", 10)
    algo = ISPPlus().fit(fold[0])
    history = {fold[0].to_raw_iid(i): r for i, r in fold[0].ur[fold[0].to_inner_uid("7")]}
    [best] = algo.recommend(history=history, n=1)
    assert best == pytest.approx(algo.recommend("7", 1)[0])
    found = algo.explain("7", best.item)
    assert {term.kind for term in found.terms} == {"user", "item"}


@pytest.mark.parametrize(("factor", "shift"), [(1, -3), (24.75, -23.75), (0.001, 100)])
def test_rescaling_the_ratings_rescales_the_estimates(factor, shift):
    rows = random_rows("stars", 1, n_users=80, n_items=60)
    trainset = trainset_of(rows)
    rescaled = trainset_of([(u, i, factor * r + shift) for u, i, r in rows])
    pairs = all_pairs(trainset)
    found = (estimates(ISPPlus().fit(rescaled), pairs) - shift) / factor
    np.testing.assert_allclose(found, estimates(ISPPlus().fit(trainset), pairs), atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_ten_ratings_give_sensible_estimates(seed):
    trainset = make_ratings(4, 5, 10, seed).build_full_trainset()
    found = estimates(ISPPlus().fit(trainset), all_pairs(trainset))
    ratings = [r for _, _, r in trainset.all_ratings()]
    assert min(ratings) - 0.2 <= found.min() <= found.max() <= max(ratings) + 0.2


def test_unknown_ids_get_the_known_sides_bias(fold):
    trainset, _ = fold
    algo, mean = ISPPlus().fit(trainset), trainset.global_mean
    assert algo.predict(trainset.to_raw_uid(2), "new").est == mean + algo.bu[2]
    assert algo.predict("new", trainset.to_raw_iid(2)).est == mean + algo.bi[2]
    found = algo.test([("new", "1", 3), ("1", "new", 3), ("1", "1", 3), ("new", "new", 3)])
    assert [p.details.get("unknown") for p in found] == ["user", "item", None, None]
    assert [p.details["was_impossible"] for p in found] == [False, False, False, True]
    assert found[3].est == mean
    assert algo.explain("new", "new").was_impossible


def test_the_seed_decides_the_blend(fold):
    first, again, other = (ISPPlus(random_state=s).fit(fold[0]).test(fold[1]) for s in (0, 0, 1))
    assert first == again != other


def test_another_similarity_is_refused(fold):
    algo = ISPPlus().fit(fold[0])
    with pytest.raises(ValueError, match="cannot use another similarity"):
        algo.sim = np.eye(fold[0].n_items)
    with pytest.raises(ValueError, match="read-only"):
        algo.sim[0, 1] = 0


def test_beats_surprise_on_synthetic_ratings():
    algos = [ISPPlus(), surprise.BaselineOnly(verbose=False), surprise.SVD(random_state=0)]
    ours, *theirs = compare(algos, make_ratings(400, 400, 20_000), cv=3).summary()
    assert ours["rmse"] < 0.99 * min(summary["rmse"] for summary in theirs)


def test_rmse_on_ml_100k(ml_100k):
    assert compare([ISPPlus()], ml_100k, KFold(5, random_state=0)).summary()[0]["rmse"] < 0.888
