"""Refuses a job that cannot fit in memory, before the system kills the process for it."""

import sys
from pathlib import Path

import psutil

# Asking the system takes longer than allocating this much.
_ALWAYS_FITS = 32 * 2**20
_CGROUP = Path("/sys/fs/cgroup")


def _container_room() -> int | None:
    """What a control group's limit leaves, counting its file cache as free."""
    try:
        limit = int((_CGROUP / "memory.max").read_text())
        usage = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        return limit - int(usage["anon"])
    except (OSError, ValueError, KeyError):
        return None


def available_bytes() -> int:
    """The least that the machine, a container and `ulimit -v` leave to this process."""
    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            rooms.append(limit - process.memory_info().vms)
        if (room := _container_room()) is not None:
            rooms.append(room)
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
