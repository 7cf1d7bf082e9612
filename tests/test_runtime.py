import _thread
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import Parallel, cpu_count, delayed

from surprise_isp.runtime._select import top_ids
from surprise_isp.runtime.threads import default_threads, run_blocks


@given(
    st.integers(0, 3000),
    st.integers(0, 700),
    st.sampled_from([1, 3, 50, 10**9]),
    st.sampled_from([None, 1, -1]),
)
def test_selection_equals_a_stable_sort(n, k, n_distinct, direction):
    keys = np.random.default_rng(n).integers(0, n_distinct, n) - 1.5
    if direction:
        keys = np.sort(keys)[::direction].copy()
    assert top_ids(keys, k) == np.argsort(-keys, kind="stable")[:k].tolist()


@pytest.mark.parametrize("k", [1, 10, 150, 700])
@pytest.mark.parametrize("share", [0.01, 0.2, 1])
@pytest.mark.parametrize("odd", [[np.inf], [np.nan], [np.inf, -np.inf, np.nan]], ids=str)
def test_selection_ends_with_infinities_first_and_without_nan(k, share, odd):
    """It runs on a daemon thread, so that a hang fails this test alone."""
    rng, found = np.random.default_rng(k), []
    keys = np.where(rng.random(2000) < share, rng.choice(odd, 2000), rng.integers(50, size=2000))
    thread = threading.Thread(target=lambda: found.append(top_ids(keys, k)), daemon=True)
    thread.start()
    thread.join(10)
    assert found == [[t for t in np.argsort(-keys, kind="stable")[:k] if keys[t] > -np.inf]]


@pytest.mark.parametrize("n_threads", [1, 4])
@pytest.mark.parametrize("total", [0, 3, 5000])
def test_blocks_cover_the_work_once(total, n_threads):
    visits, threads = np.zeros(total), set()

    def work(start, stop):
        visits[start:stop] += 1
        threads.add(threading.get_ident())
        time.sleep(0.002)

    run_blocks(work, total, n_threads)
    assert (visits == 1).all()
    assert (len(threads) > 1) == (total > 5 and n_threads > 1)


def test_an_error_on_a_helper_thread_reaches_the_caller():
    def work(start, stop):
        time.sleep(0.002)
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError

    with pytest.raises(MemoryError):
        run_blocks(work, 10**6, 2)


def test_ctrl_c_stops_every_thread():
    done = []

    def work(start, stop):
        time.sleep(0.0001 * (stop - start))
        done.append(stop)
        if start <= 500 < stop:
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        run_blocks(work, 10**6, 3)
    assert max(done) < 10**5


def test_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert default_threads() == cpu_count()
    shares = Parallel(n_jobs=2)(delayed(default_threads)() for _ in range(2))
    assert shares == [max(1, cpu_count() // 2)] * 2


def test_import_loads_nothing_beyond_surprise():
    script = (
        "import sys, surprise; loaded = lambda: {name.split('.')[0] for name in sys.modules};"
        "before = loaded(); import surprise_isp; added = loaded() - before;"
        "print(*(n for n in added - sys.stdlib_module_names if not n.startswith('_cython')))"
    )
    added = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert added.stdout.split() == ["surprise_isp"], added.stderr
