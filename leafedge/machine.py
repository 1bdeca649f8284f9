"""What this machine offers: cores, memory and a place for caches."""

import contextlib
import math
import os
from pathlib import Path


def usable_cores() -> int:
    """Cores that this process may use, honouring affinity and a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def physical_cores() -> int:
    """Usable cores without their hyper-threads, which slow inference down."""
    with contextlib.suppress(OSError, AttributeError):
        siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        cores = {Path(siblings.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)}
        return min(len(cores), usable_cores())
    return usable_cores()


def available_memory() -> int | None:
    """Bytes that can be allocated now, where the system tells."""
    with contextlib.suppress(OSError, ValueError):
        for line in Path("/proc/meminfo").read_text().splitlines():
            if line.startswith("MemAvailable:"):
                return int(line.split()[1]) * 1024
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return None


def cache_dir(name: str) -> Path:
    """A folder under `$LEAFEDGE_CACHE`, by default `~/.cache/leafedge`."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leafedge"
    folder = Path(os.environ.get("LEAFEDGE_CACHE") or default).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
