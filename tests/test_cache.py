"""Whatever a model keeps counts towards `cache_mb`."""

import numpy as np
import pytest

from surprise_isp import ISP, KNNBasic, KNNWithMeans, make_ratings


@pytest.fixture(scope="module")
def trainset():
    return make_ratings(300, 400, 9000).build_full_trainset()


def used(algo):
    return algo.fitted_state.model.cache.used


def test_sparse_links_count(trainset):
    """Rows of vague_kl are never cached."""
    roomy, tight = (
        KNNBasic(sim_options={"name": "vague_kl"}, cache_mb=size).fit(trainset)
        for size in (512, 0.01)
    )
    assert list(roomy.recommend_all(5)) == list(tight.recommend_all(5))
    assert 0 < used(tight) <= 10_000 < used(roomy)


def test_lists_that_similar_items_share_count_until_the_call_ends(trainset):
    algo = ISP().fit(trainset)
    found = algo.similar_items_all(5, measure="own")
    next(found)
    assert used(algo) > 0
    del found
    assert used(algo) == 0


def test_rows_leave_room_for_the_rest(trainset):
    algo = KNNBasic(sim_options={"name": "z_kl"}, cache_mb=0.1).fit(trainset)
    for user in trainset.all_users():
        algo.predict(trainset.to_raw_uid(user), "1")
    assert 70_000 < used(algo) <= 75_000


@pytest.mark.parametrize("cache_mb", [0, 1.2])
def test_a_batch_whose_neighbours_do_not_fit_is_scored_in_parts(cache_mb):
    """The lists take 3 MB. Those of a part are kept until it ends, so each is computed once."""
    trainset = make_ratings(500, 60, 9000).build_full_trainset()
    testset = [*trainset.build_testset()[::3], ("nobody", "1", 3), ("1", "nothing", 3)]
    queries, sizes = [], []

    def closeness(a, b):
        queries.append(a.inner_id)
        sizes.append(used(algo))
        return 1 / (1 + np.abs(a.mean - b.mean))

    def fitted(**options):
        return KNNWithMeans(500, 1, {"name": closeness}, neighborhood="global", **options).fit(
            trainset
        )

    algo = fitted(cache_mb=cache_mb, n_threads=1)
    found = algo.test(testset)
    assert len(queries) == len(set(queries))
    assert cache_mb * 0.9e6 <= max(sizes) <= cache_mb * 1e6
    assert used(algo) == 0
    assert found == fitted().test(testset)
