"""Programs written for Surprise give its predictions when only the import changes."""

import functools

import numpy as np
import pytest
import surprise
from surprise import AlgoBase
from surprise.prediction_algorithms.knns import SymmetricAlgo

import surprise_isp

from .samples import all_pairs, random_rows, random_trainset, trainset_of
from .test_knn import CLASSES, assert_same_predictions

LIBRARIES = surprise_isp, surprise
every_class = pytest.mark.parametrize("kind", CLASSES)


def test_half_stars_under_the_default_scale():
    rows = [(u, i, max(r, 0.5)) for u, i, r in random_rows("with zero", 0)]
    trainset = trainset_of(rows, (1, 5))
    with pytest.warns(UserWarning, match=r"from 0\.5 to 5, outside") as caught:
        ours, theirs = (library.KNNWithMeans().fit(trainset) for library in LIBRARIES)
    assert len(caught) == 1
    assert_same_predictions(ours, theirs, all_pairs(trainset))
    assert ours.recommend(history={"i0": 0.5})
    with pytest.raises(ValueError, match="outside the rating scale"):
        ours.fit(trainset_of([*rows, ("u", "i", -0.01)], (1, 5)))


@every_class
def test_an_unused_keyword_is_ignored(kind, fold):
    with pytest.warns(UserWarning, match="no option 'random_state'"):
        ours, theirs = (getattr(each, kind)(k=5, random_state=1) for each in LIBRARIES)
    assert_same_predictions(ours.fit(fold[0]), theirs.fit(fold[0]), fold[1])
    for near_miss in ("K", "mink", "sim_option", "neighbourhood", "user_based"):
        with pytest.raises(TypeError, match=r"Did you mean|key of sim_options"):
            getattr(surprise_isp, kind)(**{near_miss: 1})


def test_a_subclass_with_its_own_key_that_overrides_only_fit(fold):
    def program(library):
        class Amplified(library.KNNWithMeans):
            def fit(self, trainset):
                super().fit(trainset)
                self.sim **= self.sim_options["power"]
                return self

        return Amplified(sim_options={"name": "cosine", "power": 3}).fit(fold[0])

    assert_same_predictions(*map(program, LIBRARIES), fold[1])


@pytest.mark.parametrize("parent", [AlgoBase, SymmetricAlgo])
@pytest.mark.parametrize("user_based", [True, False])
@pytest.mark.parametrize("only_likes", [False, True])
def test_a_subclass_that_fits_by_hand(parent, user_based, only_likes, fold):
    def program(library):
        class Mine(library.KNNBasic):
            def __init__(self):
                SymmetricAlgo.__init__(self, sim_options={"name": "mine", "user_based": user_based})
                self.k, self.min_k, self.sim, self.yr = 5, 1, None, None

            def fit(self, trainset):
                parent.fit(self, trainset)
                self.xr, self.yr = self.switch(trainset.ur, trainset.ir)
                if only_likes:
                    self.yr = {y: [e for e in row if e[1] > 3] for y, row in self.yr.items()}
                self.sim = np.random.default_rng(0).random((len(self.xr),) * 2)
                return self

        return Mine().fit(random_trainset("stars", 0)).fit(fold[0])

    assert_same_predictions(*map(program, LIBRARIES), fold[1])


def test_a_matrix_assigned_before_the_fit(fold):
    def program(library):
        class Given(library.KNNBaseline):
            def fit(self, trainset):
                SymmetricAlgo.fit(self, trainset)
                self.bu, self.bi = self.compute_baselines()
                self.bx, self.by = self.switch(self.bu, self.bi)
                return self

        algo = Given()
        algo.sim = np.random.default_rng(0).random((fold[0].n_users,) * 2)
        return algo.fit(fold[0])

    ours, theirs = map(program, LIBRARIES)
    assert_same_predictions(ours, theirs, fold[1])
    with pytest.raises(ValueError, match="sim must be a dense"):
        ours.fit(random_trainset("stars", 0)).predict("u0", "i0")


@pytest.mark.parametrize("name", ["msd", "pearson_baseline"])
def test_compute_similarities_follows_the_trainset_and_the_options(name, fold):
    def program(library):
        algo = library.KNNBasic(sim_options={"name": name})
        for trainset in (fold[0], random_trainset("stars", 1)):
            AlgoBase.fit(algo, trainset)
            yield algo.compute_similarities()
        algo.fit(fold[0])
        algo.sim_options["user_based"] = False
        yield algo.compute_similarities()
        algo.xr, algo.yr = fold[0].ir, fold[0].ur
        algo.sim = algo.compute_similarities().round(9)
        yield [prediction.est for prediction in algo.test(fold[1])]

    for found, expected in zip(*map(program, LIBRARIES), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_wrapped_estimate_counts_as_overridden(fold):
    class Shifted(surprise_isp.KNNBasic):
        @functools.wraps(surprise_isp.KNNBasic.estimate)
        def estimate(self, u, i):
            return 1.25

    assert {p.est for p in Shifted().fit(fold[0]).test(fold[1])} == {1.25}


def test_edits_of_our_trainset_reach_its_mean(data):
    trainset = data.build_full_trainset()
    before = trainset.global_mean
    for rows in (trainset.ur, trainset.ir):
        for row in rows.values():
            row[:] = [(other, 6 - rating) for other, rating in row]
    assert trainset.global_mean == pytest.approx(6 - before)
    assert surprise_isp.ISP().fit(trainset).default_prediction() == trainset.global_mean


@pytest.mark.parametrize("on_arrays", [True, False])
def test_ids_added_to_a_trainset_after_the_fit_stay_unknown(on_arrays, data, fold):
    trainset = data.build_full_trainset() if on_arrays else fold[0]
    algo = surprise_isp.ISP().fit(trainset)
    trainset._raw2inner_id_users["late"] = 10**8
    assert algo.test([("late", "1", 3), ("1", "1", 3)])[0].details["was_impossible"]


@pytest.mark.parametrize("rank_by", ["relevance", "estimate"])
@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_lists_refuse_estimates_that_are_not_finite(value, rank_by, fold):
    class Diverged(AlgoBase):
        def estimate(self, u, i):
            return value

    algo = surprise_isp.with_lists(Diverged()).fit(fold[0])
    with pytest.raises(ValueError, match=f"Diverged estimates {value} for user '3'"):
        algo.recommend("3", rank_by=rank_by)
