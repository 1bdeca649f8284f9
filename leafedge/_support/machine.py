"""What this machine offers: cores, memory and a place for caches."""

import contextlib
import math
import os
import platform
import re
from pathlib import Path

BOARD_MODEL = Path("/sys/firmware/devicetree/base/model")  # a Pi or a Jetson has it
JETSON_RELEASE = Path("/etc/nv_tegra_release")
_SPEED_FEATURES = (
    *("avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_int8", "amx_bf16"),
    *("asimdhp", "asimddp", "i8mm"),
)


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
    if (available := _bytes_in("/proc/meminfo", "MemAvailable")) is not None:
        return available
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return None


def peak_memory() -> int | None:
    """This process's peak resident memory, in bytes. getrusage would count its parent's as well."""
    return _bytes_in("/proc/self/status", "VmHWM")


def _bytes_in(file: str, key: str) -> int | None:
    with contextlib.suppress(OSError, ValueError):
        for line in Path(file).read_text().splitlines():
            if line.startswith(f"{key}:"):
                return int(line.split()[1]) * 1024
    return None


def cache_dir(name: str) -> Path:
    """A folder under `$LEAFEDGE_CACHE`, by default `~/.cache/leafedge`."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leafedge"
    folder = Path(os.environ.get("LEAFEDGE_CACHE") or default).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def describe_machine() -> dict[str, str]:
    """The hardware and system, without the host's name."""
    cpu_info: dict[str, str] = {}
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            key, _, value = line.partition(":")
            cpu_info.setdefault(key.strip(), value.strip())
    name = cpu_info.get("model name") or platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        name = BOARD_MODEL.read_text().strip("\0 \n")
    flags = (cpu_info.get("flags") or cpu_info.get("Features", "")).split()
    description = {
        "name": f"{name}, {usable_cores()}-core",
        "architecture": platform.machine(),
        "cpu_features": " ".join(flag for flag in _SPEED_FEATURES if flag in flags),
        "system": f"{platform.system()} {platform.release()}",
        "python": platform.python_version(),
    }
    if memory := _bytes_in("/proc/meminfo", "MemTotal"):
        description["memory"] = f"{memory / 2**30:.1f} GB"
    with contextlib.suppress(OSError):
        release = JETSON_RELEASE.read_text()
        if found := re.match(r"# R(\d+) .*?REVISION: ([\d.]+)", release):
            description["system"] += f", L4T {found[1]}.{found[2]}"
    return description


def package_versions(*names: str) -> dict[str, str]:
    from importlib import metadata

    versions = {}
    for name in names:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
