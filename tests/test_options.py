import pytest
from surprise.model_selection import GridSearchCV

from surprise_isp import ISP

from .samples import worked_example


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be a whole number of at least 1, got 0"),
        ({"k": 2.5}, "got 2.5"),
        ({"min_k": -1}, "min_k"),
        ({"n_threads": 0}, "n_threads"),
        ({"cache_mb": -1}, "cache_mb"),
        ({"sim_options": {"delta": 1}}, "delta must be a number between 0 and 1.* got 1"),
        ({"sim_options": {"delta": float("nan")}}, "delta"),
        ({"sim_options": {"name": "vage_kl"}}, "'vage_kl'. Did you mean 'vague_kl'.* z_kl"),
        ({"sim_options": {"alhpa": False}}, "Did you mean 'alpha'"),
        ({"sim_options": {"user_based": "False"}}, "user_based must be True or False"),
        ({"sim_options": {"name": "z_kl", "bin_width": 0}}, "bin_width"),
        ({"sim_options": {"name": "z_kl", "bin_width": 1e-9}}, "10,001 bins"),
        ({"substitute": "zkl"}, "Did you mean 'z_kl'"),
        ({"substitute": {"name": "pearson"}}, "Allowed: vague_kl, z_kl"),
        ({"bsl_options": {"method": "asl"}}, "Did you mean 'als'"),
        ({"bsl_options": {"regu": 1}}, "Did you mean 'reg_u'"),
    ],
)
def test_bad_values_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ISP(**options).fit(worked_example())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subsitute": None}, "Did you mean 'substitute'"),
        ({"user_based": True}, "key of sim_options"),
        ({"sim_options": "z_kl"}, "must be a dict"),
    ],
)
def test_bad_keywords_are_named(options, message):
    with pytest.raises(TypeError, match=message):
        ISP(**options)


def test_the_callers_dicts_are_left_alone():
    sim_options, substitute, bsl_options = {"alpha": False}, {"name": "z_kl"}, {"reg_u": 1}
    ISP(3, 1, sim_options, substitute, bsl_options=bsl_options).fit(worked_example())
    assert (sim_options, substitute) == ({"alpha": False}, {"name": "z_kl"})
    assert bsl_options == {"reg_u": 1}


def test_grid_search_may_cross_the_options_of_different_measures(data):
    sim_options = {"name": ["vague_kl", "Z_KL"], "alpha": [True, False], "bin_width": [0.5]}
    search = GridSearchCV(ISP, {"sim_options": sim_options}, cv=2)
    search.fit(data)
    assert len(set(search.cv_results["mean_test_rmse"])) == 3


def test_k_can_change_after_fit(fold):
    trainset, testset = fold
    algo = ISP().fit(trainset)
    algo.k = 5
    assert algo.test(testset) == ISP(k=5).fit(trainset).test(testset)


def test_fit_wants_a_trainset(data):
    with pytest.raises(TypeError, match="build_full_trainset"):
        ISP().fit(data)


def test_predict_many_wants_two_equal_sequences():
    algo = ISP().fit(worked_example())
    with pytest.raises(ValueError, match="1 and 2"):
        algo.predict_many(["u1"], ["i1", "i2"])
    with pytest.raises(TypeError, match="single value 'u1'"):
        algo.predict_many("u1", ["i1", "i2"])
