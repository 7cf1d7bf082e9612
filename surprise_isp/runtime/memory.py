"""Refuses a job that cannot fit in memory, before the system kills the process for it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from .dask_worker import current_worker

# Asking the system takes longer than allocating this much.
_ALWAYS_FITS = 32 * 2**20
_CGROUPS, _MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By version: the file with the limit, and the statistic that leaves the file cache out.
_VERSION_2, _VERSION_1 = ("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")
# Dask kills a worker at this share of its limit.
_DASK_SHARE = 0.95


def _group_rooms() -> Iterator[int]:
    """What the limit of each control group around this process leaves, up to the root."""
    with suppress(OSError):
        for membership in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, name = membership.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            limit, usage = _VERSION_1 if controllers else _VERSION_2
            group = Path(name.lstrip("/"))
            # In a container, the groups above its own are not there, and the root stands for it.
            for folder in (_CGROUPS / controllers / each for each in (group, *group.parents)):
                with suppress(OSError, ValueError, KeyError):
                    used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield int((folder / limit).read_text()) - int(used[usage])


def available_bytes() -> int:
    """The least that the machine, a container, a Dask worker's limit and `ulimit -v` leave."""
    process = psutil.Process()
    rooms = [psutil.virtual_memory().available, *_group_rooms()]
    if sys.platform == "linux":
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            rooms.append(limit - process.memory_info().vms)
    if (worker := current_worker()) is not None and worker.memory_manager.memory_limit:
        limit = int(_DASK_SHARE * worker.memory_manager.memory_limit)
        rooms.append(limit - process.memory_info().rss)
    return max(0, min(rooms))


def format_bytes(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def require_memory(size: int, purpose: str, advice: str = "") -> None:
    """Raises MemoryError, naming both sizes, unless `size` more bytes are available."""
    if size > _ALWAYS_FITS and size > (available := available_bytes()):
        raise MemoryError(
            f"{purpose} needs {format_bytes(size)} of memory, and {format_bytes(available)} "
            f"is available. {advice}".rstrip()
        )
