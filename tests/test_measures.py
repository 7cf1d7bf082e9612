import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from surprise_isp import ISP, KNNBasic, KNNWithMeans, KNNWithZScore
from surprise_isp.data.trainset import read_trainset
from surprise_isp.similarity.levels import rating_levels
from surprise_isp.similarity.registry import MEASURES

from . import reference
from .reference_measures import Measures
from .samples import (
    SCALES,
    all_pairs,
    grid,
    random_trainset,
    tiny_trainsets,
    trainset_of,
    worked_example,
)

# For the users (u1,u2), (u2,u1), (u1,u3), (u1,u4), (u1,u5) and the items (i1,i3).
WORKED = {
    "cosine": (0.966092, 0.966092, 0, 0.979796, 0.722957, 0.909065),
    "pcc": (0.819607, 0.819607, 0, 0, -0.877645, 0.076696),
    "cpcc": (0.816497, 0.816497, 0, 0, -0.745356, 0),
    "acos": (0.485662, 0.485662, 0, -0.522233, -0.876093, -0.069398),
    "spcc": (0.67009, 0.67009, 0, 0, -0.71754, 0.05607),
    "jaccard": (0.5, 0.5, 0, 0.75, 0.5, 0.4),
    "jmsd": (0.46875, 0.46875, 0, 0.671875, 0.25, 0.275),
    "tmj": (0.419924, 0.419924, 0, 0.61329, 0.304795, 0.279832),
    "rjaccard": (0.461538, 0.4, 0, 0.352941, 0.461538, 0.375),
    "rjmsd": (0.432692, 0.375, 0, 0.316176, 0.230769, 0.257812),
    "os": (0.433021, 0.433021, 0, 0.495156, 0.348994, 0.354285),
    "pip": (1568, 1568, 0, 361.0625, 153.361111, 1034.46),
    "nhsm": (0.01595, 0.01595, 0, 0.01832, 0.005281, 0.005123),
    "bcf": (1.939318, 1.939318, 0.942412, 0.75, 0.163938, 0.612555),
    "bcf_med": (0.949489, 0.949489, 0.565362, 0.75, 0.572236, 0.632357),
    "klcf": (0.110373, 0.104925, 0.017306, 0.068643, 0.075321, 0.042071),
    "kl": (0.167867, 0.167867, 0.094334, 0.137262, 0.229569, 0.137852),
    "z_kl": (0.984837, 0.984837, 0.990542, 0.986246, 0.984837, 0.984323),
}
# Against tests/reference.py in test_isp.py, and against Surprise in test_knn.py.
CHECKED_ELSEWHERE = {"vague_kl", "z_kl", "cosine", "msd", "pearson", "pearson_baseline"}
NAMES = [name for name in [*MEASURES, "bcf_med"] if name not in CHECKED_ELSEWHERE]


def options(name, user_based=True):
    chosen = {"name": "bcf", "local": "med"} if name == "bcf_med" else {"name": name}
    return chosen | {"user_based": user_based}


def sim(trainset, name, user_based=True):
    return KNNBasic(sim_options=options(name, user_based), verbose=False).fit(trainset).sim


@pytest.mark.parametrize("name", WORKED)
def test_worked_example(name):
    trainset = worked_example()
    users, items = sim(trainset, name), sim(trainset, name, user_based=False)
    found = [*users[[0, 1, 0, 0, 0], [1, 0, 2, 3, 4]], items[0, trainset.to_inner_iid("i3")]]
    assert found == pytest.approx(WORKED[name], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("spearman", (0.866025, 0, 0, -1, 1)),
        ("weighted_kl", (0.281421, 0.162065, 0.223292, 0.373443, 0.236834)),
    ],
)
def test_worked_example_of_symmetric_measures(name, expected):
    trainset = worked_example()
    users, items = sim(trainset, name), sim(trainset, name, user_based=False)
    found = [*users[0, 1:], items[0, trainset.to_inner_iid("i3")]]
    assert found == pytest.approx(expected, abs=1e-6)
    np.testing.assert_array_equal(users, users.T)


def test_alpha_divergence_at_equal_counts_follows_from_the_bhattacharyya_coefficient():
    """Without a common item, and at alpha = 1/2, it is 1/2 / (1 + 4 (1 - BC))."""
    sims = sim(grid("1 3 3 5 . . . . / . . . . 1 1 3 4"), "alpha_divergence")
    assert sims[0, 1] == pytest.approx(0.5 / (1 + 4 * (1 - 2 * (1 / 8) ** 0.5)))


@pytest.mark.parametrize("kind", ["stars", "with zero", "continuous"])
@pytest.mark.parametrize("min_support", [1, 6])
def test_spearman_is_the_correlation_of_scipys_ranks(kind, min_support):
    """Over enough users to need several tiles, with rows from very sparse to full."""
    trainset = random_trainset(kind, 3, n_users=150, n_items=80)
    x, _ = reference.sides(trainset, user_based=True)
    algo = KNNBasic(sim_options={"name": "spearman", "min_support": min_support}).fit(trainset)
    for a, b in np.random.default_rng(0).integers(len(x), size=(600, 2)):
        ratings = [[x[each][i] for i in x[a] if i in x[b]] for each in (a, b)]
        is_defined = len(ratings[0]) >= min_support and all(len(set(r)) > 1 for r in ratings)
        expected = np.corrcoef(rankdata(ratings, axis=1))[0, 1] if is_defined else 0
        assert algo.sim[a, b] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cosine", (0.983870, 0.989949, 0.948683)),
        ("pcc", (1, 0.894427, 0.894427)),
        ("acos", (-0.995862, 0.359630, -0.442939)),
        ("jmsd", (0.75, 0.484375, 0.421875)),
        ("pip", (153.25, 1181, 347)),
    ],
)
def test_values_that_cf4j_gives(name, expected):
    sims = sim(grid(". . 1 2 / . . 3 4 / 5 1 . 2 / 4 2 1 3"), name)
    assert sims[[0, 0, 1], [1, 3, 3]] == pytest.approx(expected, abs=1e-6)


def assert_matches_reference(trainset, name, user_based):
    if name == "os" and trainset.rating_scale[0] < 0:
        with pytest.raises(ValueError, match="cannot take negative"):
            sim(trainset, name)
        return
    x, y = reference.sides(trainset, user_based)
    levels = rating_levels(read_trainset(trainset)).tolist()
    expected = Measures(y, trainset.rating_scale, levels).matrix(name, x)
    np.testing.assert_allclose(sim(trainset, name, user_based), expected, rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", SCALES)
@pytest.mark.parametrize("user_based", [True, False])
def test_matches_reference(name, kind, user_based):
    assert_matches_reference(random_trainset(kind, 1, n_users=16, n_items=14), name, user_based)


@pytest.mark.parametrize("name", NAMES)
def test_matches_reference_on_sparse_rows(name):
    trainset = random_trainset("stars", 1, n_users=70, n_items=70, density=0.03)
    assert_matches_reference(trainset, name, user_based=True)


@given(tiny_trainsets, st.sampled_from(NAMES), st.booleans())
def test_matches_reference_on_any_tiny_set(trainset, name, user_based):
    assert_matches_reference(trainset, name, user_based)


@pytest.mark.parametrize(
    ("ratings", "scale", "levels"),
    [
        ([1, 2, 4], (1, 5), [1, 2, 3, 4, 5]),
        ([0.5, 1, 2], (0.5, 2), [0.5, 1, 1.5, 2]),
        ([0.1, 0.7, 3.3], (0, 5), [0.1, 0.7, 3.3]),
        (range(101), (0, 100), range(5, 100, 10)),
    ],
)
def test_rating_levels(ratings, scale, levels):
    trainset = trainset_of([(0, item, rating) for item, rating in enumerate(ratings)], scale)
    assert rating_levels(read_trainset(trainset)).tolist() == pytest.approx(list(levels))


@pytest.mark.parametrize(
    ("neighborhood", "expected"),
    [("rated", (4.652174, 4.702174, 5.018841)), ("global", (5, 5.05, 5.532848))],
)
def test_worked_predictions(neighborhood, expected):
    algos = [
        kind(2, 1, {"name": "jmsd"}, neighborhood=neighborhood).fit(worked_example())
        for kind in (KNNBasic, KNNWithMeans, KNNWithZScore)
    ]
    found = [algo.predict("u1", "i3", clip=False).est for algo in algos]
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize(("size", "density", "k"), [(20, 0.4, 3), (20, 0.4, 16), (60, 0.04, 4)])
def test_each_way_to_choose_neighbours(name, size, density, k):
    trainset = random_trainset("stars", 2, n_users=size, n_items=size, density=density)
    x, _ = reference.sides(trainset, user_based=True)
    sims, theirs = sim(trainset, name).tolist(), MEASURES[name].SURPRISE_RULES
    keys = sims if theirs else np.round(sims, 12).tolist()
    nearest = [reference.nearest(sims, u, k, not theirs) for u in range(len(x))]
    pairs, means = all_pairs(trainset)[::3], list(map(reference.mean, x))

    def chosen(way, u, i):
        if way == "rated":
            raters = [v for v, _ in trainset.ir[i] if theirs or v != u]
            return [v for v in sorted(raters, key=lambda v: -keys[u][v])[:k] if keys[u][v] > 0]
        found = [v for v in nearest[u] if i in x[v]]
        return [v for v in found if keys[u][v] > 0 or (way == "global" and keys[u][v] < 0)]

    algos = {
        "rated": KNNWithMeans(k, 1, options(name)),
        "global": KNNWithMeans(k, 1, options(name), neighborhood="global"),
        "isp": ISP(k, 1, options(name), substitute=None),
    }
    for way, algo in algos.items():
        for prediction in algo.fit(trainset).test(pairs):
            u, i = trainset.to_inner_uid(prediction.uid), trainset.to_inner_iid(prediction.iid)
            neighbours = chosen(way, u, i)
            assert prediction.details.get("actual_k", 0) == len(neighbours)
            if neighbours:
                total = sum(sims[u][v] * (x[v][i] - means[v]) for v in neighbours)
                expected = means[u] + total / sum(abs(sims[u][v]) for v in neighbours)
                assert abs(prediction.est - min(max(expected, 1), 5)) <= 1e-9
