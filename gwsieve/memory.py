"""Refusing work that is known not to fit in memory, before the system kills the process for it."""

import resource
from contextlib import suppress
from pathlib import Path

from gwsieve.errors import RunError

_ALWAYS_FITS = 2**28  # Less than gwsieve's own libraries take.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(n_bytes: float, work: str, advice: str) -> None:
    """`n_bytes` must be a lower bound, so that nothing is refused which could have run."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        raise RunError(
            f"{work} needs at least {n_bytes / 1e9:,.1f} GB of memory, but this process may use"
            f" {limit / 1e9:,.1f} GB. {advice}, or run it with more memory."
        )


def memory_limit() -> int:
    """The least of the machine's memory with swap, a container's limit, and `ulimit -v`."""
    import psutil

    limits = [psutil.virtual_memory().total + psutil.swap_memory().total]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # Absent, or "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)
