"""Refuses a job that cannot fit in memory, before the system kills the process for it."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from .dask_worker import current_worker

if sys.platform == "linux":
    import resource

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


def _address_space_room() -> float:
    """What `ulimit -v` leaves."""
    if sys.platform != "linux":
        return math.inf
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return (
        math.inf if limit == resource.RLIM_INFINITY else limit - psutil.Process().memory_info().vms
    )


def available_bytes() -> int:
    """The least that the machine, a container, a Dask worker's limit and `ulimit -v` leave."""
    rooms = [psutil.virtual_memory().available, *_group_rooms(), _address_space_room()]
    if (worker := current_worker()) is not None and worker.memory_manager.memory_limit:
        limit = int(_DASK_SHARE * worker.memory_manager.memory_limit)
        rooms.append(limit - psutil.Process().memory_info().rss)
    return int(max(0, min(rooms)))


def format_bytes(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def require_memory(size: int, purpose: str, advice: str = "") -> None:
    """Raises MemoryError, naming both sizes, unless `size` more bytes are available."""
    if size > _ALWAYS_FITS and size > (available := available_bytes()):
        raise _refusal(size, available, purpose, advice)


def require_address_space(size: int, purpose: str) -> None:
    """The same for memory that is mapped but hardly touched, which only `ulimit -v` counts."""
    if size > (room := _address_space_room()):
        raise _refusal(size, max(0, room), purpose, "Raise the limit that ulimit -v sets.")


def _refusal(size: int, available: float, purpose: str, advice: str) -> MemoryError:
    return MemoryError(
        f"{purpose} needs {format_bytes(size)} of memory, and {format_bytes(available)} "
        f"is available. {advice}".rstrip()
    )
