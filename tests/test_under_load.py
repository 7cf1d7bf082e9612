"""Threads, forks, signals and memory limits."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from surprise_isp import ISP, ISPPlus
from surprise_isp.runtime import memory

from .samples import worked_example

posix = pytest.mark.skipif(os.name != "posix", reason="needs forks and signals")


@pytest.mark.parametrize("make", [ISP, ISPPlus])
def test_each_call_sees_one_model_through_updates(make, data):
    def calls(algo):
        return algo.predict("3", "5"), algo.recommend("3"), algo.similar_items("5")

    changes = [
        {"ratings": [("3", str(n), 1 + n % 5)], "remove_users": [str(10 + n)]} for n in range(12)
    ]
    algo, twin = (make().fit(data.build_full_trainset()) for _ in range(2))
    allowed = [calls(twin), *(calls(twin.update(**change)) for change in changes)]
    calls(algo)

    def serve():
        while not updates.done():
            assert all(found in each for found, *each in zip(calls(algo), *allowed, strict=True))

    with ThreadPoolExecutor(4) as pool:
        updates = pool.submit(lambda: [algo.update(**change) for change in changes])
        for server in [pool.submit(serve) for _ in range(3)]:
            server.result()
    assert calls(algo) == allowed[-1]


FORKING = """
import os, signal, threading, time
from surprise_isp import ISP, KNNBasic, make_ratings

data, stop = make_ratings(400, 600, 20_000), False
algo = ISP().fit(data.build_full_trainset())

def serve():
    global algo
    while not stop:
        algo.recommend("1")
        algo.predict_many(["1", "2"] * 50, [str(n) for n in range(100)])
        algo = ISP().fit(data.build_full_trainset())

thread = threading.Thread(target=serve)
thread.start()
statuses = []
for n in range(12):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(len(algo.recommend("2")) != 10)
    statuses.append(child)
    time.sleep(0.013 * n)
stop = True
thread.join()
assert [os.waitpid(child, 0)[1] for child in statuses] == [0] * 12
"""


@posix
def test_a_fork_during_a_first_list_leaves_a_working_child():
    subprocess.run([sys.executable, "-W", "ignore", "-c", FORKING], check=True)


@posix
@pytest.mark.parametrize("kind", ["SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("writer", ["replacing", "new_folder"])
def test_a_killed_writer_leaves_nothing_for_good(kind, writer, tmp_path):
    script = (
        f"import os, signal, time; from surprise_isp.runtime.files import {writer}\n"
        f"with {writer}('model'): os.kill(os.getpid(), signal.{kind}); time.sleep(30)"
    )
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert ended.returncode == -getattr(signal, kind)
    assert len(list(tmp_path.iterdir())) == (kind == "SIGKILL")
    ISP().fit(worked_example()).save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "usage"),
    [
        ("0::/pod/job", "pod", "memory.max", "anon"),
        ("0::/", "", "memory.max", "anon"),
        (
            "3:cpu:/\n7:memory:/docker/job",
            "memory/docker/job",
            "memory.limit_in_bytes",
            "total_rss",
        ),
        ("7:memory:/docker/unseen", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_limit_of_any_control_group_counts(
    membership, folder, limit, usage, tmp_path, monkeypatch
):
    (tmp_path / "pod/job").mkdir(parents=True)
    (tmp_path / "pod/job/memory.max").write_text("max\n")
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / limit).write_text("5000\n")
    (tmp_path / folder / "memory.stat").write_text(f"cache 3000\n{usage} 1000\n")
    (tmp_path / "self").write_text(membership)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "self")
    assert memory.available_bytes() == 4000
