"""What released versions stored keeps opening. Each fixture was written by its version."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from surprise import dump

from surprise_isp import ISPPlus, Recommendation, load
from surprise_isp.algorithms.catalog import ALGORITHMS
from surprise_isp.persistence.archive import read_archive

from .samples import all_pairs

MODELS = Path(__file__).parent / "models"
UNCHANGED = ["ISP", "ISPZ", "KNNBasic", "KNNWithMeans", "KNNWithZScore", "KNNBaseline"]


@pytest.fixture
def unpacked(tmp_path):
    def member(archive, name):
        with tarfile.open(MODELS / archive) as members:
            (tmp_path / name).write_bytes(members.extractfile(name).read())
        return tmp_path / name

    return member


@pytest.mark.parametrize("name", UNCHANGED)
def test_small_version_1_files_give_their_estimates(name):
    algo = load(MODELS / "version_1" / f"{name}.isp")
    expected = json.loads((MODELS / "version_1" / "expected.json").read_text())[name]
    estimates = [prediction.est for prediction in algo.test(all_pairs(algo.trainset)[::40])]
    assert estimates == pytest.approx(expected["estimates"], abs=1e-8)


@pytest.mark.parametrize("name", [*UNCHANGED, "ISPPlus"])
def test_large_version_1_files_open_whole(name, unpacked, tmp_path):
    path = unpacked("version_1/large.tar.xz", f"{name}.isp")
    expected = json.loads(unpacked("version_1/large.tar.xz", "expected.json").read_text())
    algo, pairs = load(path), list(zip(*expected["pairs"], strict=True))
    assert type(algo) is ALGORITHMS[name]
    if name == "ISPPlus":
        expected[name] = ISPPlus(random_state=3).fit(algo.trainset).predict_many(*pairs, clip=False)
    assert algo.predict_many(*pairs, clip=False) == pytest.approx(expected[name], abs=1e-8)

    algo.save(tmp_path / "again")
    (old, old_arrays), (new, new_arrays) = read_archive(path), read_archive(tmp_path / "again")
    assert (old.pop("format_version"), new["format_version"]) == (1, 2)
    assert old.items() <= new.items()
    for member in ("user_offsets", "user_items", "user_ratings", "item_users"):
        np.testing.assert_array_equal(new_arrays[member], old_arrays[member])


@pytest.mark.parametrize("name", ["ISPPlus", "RPA", "Trending", "KNNBasic"])
def test_version_2_files_give_their_estimates_and_lists(name, unpacked):
    algo = load(unpacked("version_2/large.tar.xz", f"{name}.isp"))
    expected = json.loads(unpacked("version_2/large.tar.xz", "expected.json").read_text())
    found = algo.predict_many(*zip(*expected["pairs"], strict=True), clip=False)
    assert found == pytest.approx(expected[name]["estimates"], abs=1e-6)
    lists = (
        algo.recommend(user, 5, use_time=each)
        for user in ("3", "40", "new")
        for each in (True, False)
    )
    for found, entries in zip(lists, expected[name]["lists"], strict=True):
        assert [entry[:2] for entry in found] == [
            (item, pytest.approx(score, 1e-5)) for item, score in entries
        ]


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 cannot open NumPy 2's pickles")
class TestDumpsOfVersion01:
    @pytest.mark.parametrize("name", ["ISPZ", "edited", "centred"])
    def test_give_their_predictions(self, name, unpacked):
        predictions, algo = dump.load(unpacked("version_1/dumps.tar.xz", f"{name}.dump"))
        found = algo.test([p[:3] for p in predictions])
        assert [p.est for p in found] == pytest.approx([p.est for p in predictions], abs=1e-8)
        assert algo.recommend("1")

    def test_ispplus_is_learned_again(self, unpacked):
        _, algo = dump.load(unpacked("version_1/dumps.tar.xz", "ISPPlus.dump"))
        pairs = all_pairs(algo.trainset)
        assert algo.test(pairs) == ISPPlus().fit(algo.trainset).test(pairs)

    def test_lists_and_unfitted_algorithms(self, unpacked, fold):
        found, algo = dump.load(unpacked("version_1/dumps.tar.xz", "unfitted.dump"))
        assert [type(entry) for entry in found] == [Recommendation] * 3
        assert algo.fit(fold[0]).predict("1", "2").details["actual_k"] == 3
