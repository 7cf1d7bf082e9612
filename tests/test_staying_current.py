"""What was learned does not go stale, and nobody's update undoes or distorts another's model."""

import multiprocessing
import os
import shutil
import stat
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from surprise_isp import ISP, ISPPlus, KNNBasic, Trending, load, locked, make_ratings
from surprise_isp.blend.learning import Learner

from .samples import trainset_of, worked_example

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
as_root = pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs root")


def lists(algo, users=None):
    return {user: [entry.item for entry in found] for user, found in algo.recommend_all(5, users)}


def test_a_growing_model_learns_again_at_a_constant_amortised_cost(data, monkeypatch, tmp_path):
    rows = [data.raw_ratings[n][:3] for n in np.random.default_rng(0).permutation(2500)[:600]]
    sizes, learn = [], Learner.learn

    def counted(learner, oriented):
        sizes.append(learner.ratings.by_user.n_entries)
        return learn(learner, oriented)

    monkeypatch.setattr(Learner, "learn", counted)
    algo = ISPPlus().fit(trainset_of(rows[:400], (1, 5)))
    for start in range(400, 420, 2):
        # The count of changes must outlast a file, as it does between two commands.
        algo.update(rows[start : start + 2]).save(tmp_path / "model")
        algo = load(tmp_path / "model")
    assert sizes == [400, 406, 412, 418]


@pytest.mark.parametrize("make", [ISP, ISPPlus])
@pytest.mark.parametrize("grows", [True, False])
def test_a_model_that_has_changed_much_equals_a_fresh_fit(make, grows, data):
    rows = [row[:3] for row in data.raw_ratings]
    algo = make().fit(trainset_of(rows[: 500 if grows else None], (1, 5)))
    algo.recommend("0")
    algo.update(rows[500:]) if grows else algo.update(remove_users=map(str, range(60, 120)))
    assert list(algo.recommend_all()) == list(make().fit(algo.trainset).recommend_all())


@pytest.fixture(scope="module")
def timed():
    return make_ratings(500, 600, 14_000, times=True).build_full_trainset()


@pytest.mark.parametrize("make", [ISP, lambda: Trending(5)])
@pytest.mark.parametrize("relearn", [False, True])
@pytest.mark.parametrize("date", ["2027-01-01", "2098-01-01"])
def test_one_user_moves_neither_the_present_nor_a_trend(make, relearn, date, timed):
    algo = make().fit(timed)
    before = lists(algo)
    obscure = list(map(timed.to_raw_iid, np.argsort(timed.ratings.by_item.sizes)[:110]))
    algo.update([("new", item, 5, date) for item in obscure], relearn=relearn)
    algo.update([("undated", item, 5) for item in obscure[:20]])
    after = [(user, item) for user, items in lists(algo, before).items() for item in items]
    assert np.mean([item in obscure for _, item in after]) < 0.01
    # Learning again draws other ratings to hold out, which by itself changes some entries.
    assert relearn or np.mean([item in before[user] for user, item in after]) > 0.85
    assert np.isnan(algo.trainset.ratings.times.seconds[-20:]).all()


def test_a_few_dated_ratings_among_undated_ones_make_no_trend(data):
    algo = ISP().fit(data.build_full_trainset())
    before = [entry.item for entry in algo.recommend()]
    algo.update([(f"new{n}", f"film{n % 3}", 5, f"2024-01-{n + 1:02}") for n in range(12)])
    assert algo.trainset.ratings.times is not None
    assert [entry.item for entry in algo.recommend()] == before


def test_lists_after_an_update_ignore_other_algorithms(data):
    def updated(another_lists):
        trainset = data.build_full_trainset()
        algo = ISP().fit(trainset)
        if another_lists:
            KNNBasic(verbose=False).fit(trainset).recommend("3")
        return list(algo.update([("new", str(n), 5) for n in range(30)]).recommend_all())

    assert updated(True) == updated(False)


def test_no_call_sees_an_override_half_done(data):
    class Uniform(KNNBasic):
        def compute_similarities(self):
            self.n_fits = getattr(self, "n_fits", 0) + 1
            if self.n_fits > 1:
                with ThreadPoolExecutor(1) as pool:
                    meanwhile.append(pool.submit(algo.predict, "3", "5").result())
            return np.ones((self.trainset.n_users,) * 2)

    algo, meanwhile = Uniform(verbose=False).fit(data.build_full_trainset()), []
    before = algo.predict("3", "5")
    algo.update([("new", "5", 1)])
    assert meanwhile == [before]
    assert (algo.n_fits, len(algo.sim)) == (2, 121)


def test_an_unknown_user_is_estimated_no_worse_than_by_the_biases():
    """Those who rate once give top marks here, and say nothing about a newcomer who stays."""
    rows = [row[:3] for row in make_ratings(200, 100, 5000).raw_ratings]
    newcomers = [row for row in rows if int(row[0]) % 4 == 0]
    once = [(f"once{n}", item, 5) for n, (_, item, _) in enumerate(rows[::2])]
    algo = ISPPlus().fit(trainset_of([row for row in rows if int(row[0]) % 4] + once))
    items, truth = ([row[n] for row in newcomers] for n in (1, 2))
    biases = algo.trainset.global_mean + algo.bi[list(map(algo.trainset.to_inner_iid, items))]
    ours = [algo.predict(None, item).est for item in items]
    assert np.mean(np.subtract(ours, truth) ** 2) < 1.001 * np.mean((biases - truth) ** 2)


class TestNoLostUpdate:
    @pytest.fixture
    def path(self, tmp_path):
        ISP().fit(worked_example()).save(tmp_path / "model")
        return tmp_path / "model"

    @pytest.mark.parametrize("refit", [False, True])
    def test_save_does_not_undo_another_writer(self, refit, path):
        nightly = load(path).update([("u9", "i1", 3)])
        nightly.save(path)
        nightly.fit(nightly.trainset) if refit else nightly.update(relearn=True)
        load(path).update(remove_users=["u1"]).save(path)
        with pytest.raises(FileExistsError, match="Another writer has changed"):
            nightly.save(path.parent / "." / path.name)
        assert not load(path).recommend("u1")[0].personalized
        assert not list(path.parent.glob("*.unfinished"))
        nightly.save(path.with_name("another"))

    def test_a_fit_on_other_ratings_replaces_the_file(self, path):
        algo = load(path)
        load(path).update(remove_users=["u1"]).save(path)
        algo.fit(worked_example()).save(path)
        assert load(path).trainset.n_users == 5

    def test_writers_under_the_lock_take_turns(self, path):
        def add(n):
            with locked(path):
                load(path).update([(f"new{n}", "i1", 3)]).save(path)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(add, range(6)))
        assert load(path).trainset.n_users == 11

    def test_a_new_model_waits_for_the_lock(self, path):
        saving = threading.Thread(target=ISP(k=7).fit(worked_example()).save, args=[path])
        with locked(path):
            saving.start()
            saving.join(0.2)
            assert load(path).k == 40
        saving.join()
        assert load(path).k == 7

    def test_a_thread_under_the_lock_can_save_a_model_that_another_is_saving(self, path):
        shared = load(path)
        plain = threading.Thread(target=shared.save, args=[path], daemon=True)

        def under_the_lock():
            with locked(path):
                plain.start()
                plain.join(0.2)
                shared.update(remove_users=["u1"]).save(path)

        careful = threading.Thread(target=under_the_lock, daemon=True)
        careful.start()
        careful.join(10)
        assert not careful.is_alive()
        plain.join()
        # The thread that had to wait wrote last, and must not bring the user back.
        assert load(path).trainset.n_users == 4

    @as_root
    def test_another_users_read_only_lock_makes_a_writer_wait_and_not_fail(self, path):
        algo = load(path).update(remove_users=["u1"])
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o777)
            shared = Path(shutil.copy(path, folder))

            def save_as_nobody():
                os.setuid(65534)
                algo.save(shared)

            writer = multiprocessing.get_context("fork").Process(target=save_as_nobody)
            with locked(shared):
                shared.with_name(".model.lock").chmod(0o644)
                writer.start()
                writer.join(0.2)
                assert load(shared).trainset.n_users == 5
            writer.join()
            assert load(shared).trainset.n_users == 4

    @posix
    def test_any_user_can_open_the_lock(self, path):
        with locked(path):
            assert stat.S_IMODE(path.with_name(".model.lock").stat().st_mode) == 0o666

    @as_root
    def test_the_file_keeps_its_owner_and_group(self, path):
        os.chown(path, 1234, 5678)
        load(path).save(path)
        assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)

    @posix
    def test_the_folder_is_synced_after_the_rename(self, path, monkeypatch):
        synced = []
        monkeypatch.setattr(
            os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, load(path).k))
        )
        ISP(k=7).fit(worked_example()).save(path)
        assert synced == [(path.stat().st_ino, 40), (path.parent.stat().st_ino, 7)]
