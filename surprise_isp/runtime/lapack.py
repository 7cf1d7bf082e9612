"""Dense algebra whose result no thread count changes."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .forking import at_fork
from .memory import require_address_space

# OpenBLAS maps a buffer for each of its own threads as it loads, and for each thread that calls it.
# Where `ulimit -v` denies one, it tries again for ever. These sizes include the thread's stack.
_BYTES_PER_THREAD = 48 * 2**20
# For SciPy's libraries, or for what other threads allocate between our check and the buffer.
_SPARE_BYTES = 80 * 2**20


class _Users:
    """Counts the threads inside BLAS. Its thread count is global, and a fork must wait for them."""

    def __init__(self) -> None:
        self.changed, self.count = threading.Condition(), 0
        self.limiters: list[Any] = []

    def before_fork(self) -> None:
        self.changed.acquire()
        self.changed.wait_for(lambda: self.count == 0)

    def after_fork(self) -> None:
        self.changed.release()


_users = _Users()
at_fork(
    before=_users.before_fork, after_in_parent=_users.after_fork, after_in_child=_users.after_fork
)


def _openblas_threads() -> int:
    """How many SciPy's OpenBLAS will start: as many as NumPy's did."""
    counts = (library["num_threads"] for library in _libraries(False).info())
    return int(max(counts, default=1))


@cache
def _libraries(with_scipy: bool) -> Any:
    if with_scipy:
        n_threads = 0 if "scipy.linalg" in sys.modules else _openblas_threads()
        require_address_space(_SPARE_BYTES + n_threads * _BYTES_PER_THREAD, "Loading SciPy")
        import scipy.linalg  # noqa: F401 - loads its own BLAS, which is to be limited too
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _taking_control() -> Iterator[None]:
    """Since 3.8, threadpoolctl ignores every thread but the first that limited OpenBLAS."""
    from threadpoolctl import OpenBLASController

    release = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    release(force=True)
    yield
    release(force=True)


@contextmanager
def one_blas_thread(with_scipy: bool = False) -> Iterator[None]:
    """BLAS sums in an order that depends on its number of threads, so it gets one."""
    with _users.changed:
        libraries = _libraries(with_scipy)
        require_address_space(_SPARE_BYTES + (_users.count + 1) * _BYTES_PER_THREAD, "OpenBLAS")
        # Every thread sets the limit, since under OpenMP each has its own.
        with _taking_control():
            _users.limiters.append(libraries.limit(limits=1))
        _users.count += 1
    try:
        yield
    finally:
        with _users.changed:
            _users.count -= 1
            if _users.count == 0:
                with _taking_control():
                    while _users.limiters:
                        _users.limiters.pop().restore_original_limits()
                _users.changed.notify_all()


def invert_in_place(matrix: NDArray[np.float32]) -> None:
    """For a positive definite matrix, of which only the lower triangle is read and written."""
    with one_blas_thread(with_scipy=True):
        from ._cholesky import invert

        if invert(matrix):
            raise np.linalg.LinAlgError("The matrix is not positive definite.")


def solve_in_place(matrix: NDArray[np.float32], rows: NDArray[np.float32]) -> None:
    """Replaces each row b by the x with matrix x = b, and the matrix by its Cholesky factor."""
    with one_blas_thread(with_scipy=True):
        from ._cholesky import solve

        if solve(matrix, rows):
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
