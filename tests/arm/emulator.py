"""Debian for aarch64 in a folder, run by QEMU in a namespace that has no network."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

BASE = "base-files base-passwd coreutils dash grep libc-bin libstdc++6 python3 sed"
# The kernel's table of emulators is the namespace's own from Linux 6.7, so the host is unchanged.
_ENTER = """
set -eu
root=$1 shared=$2 folder=$3
shift 3
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
IFS=:
for each in /dev /proc /sys $shared; do  # ONNX Runtime aborts without /sys
    mkdir -p "$root$each"
    mount --rbind "$each" "$root$each"
done
mount --bind "$HOME/$QEMU_CPU" "$root/proc/cpuinfo"
exec chroot "$root" /usr/bin/env -C "$folder" "$@"
"""
# QEMU 7 passes the host's /proc/cpuinfo through, and LiteRT crashes if that lists no ARM core.
_CPUINFO = """processor\t: {0}
Features\t: fp asimd evtstrm crc32 cpuid{1}
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: {2}
CPU revision\t: 3

"""
PI_4, PI_5 = "cortex-a72", "cortex-a76"
_CORES = {PI_4: ("", "0xd08"), PI_5: (" atomics fphp asimdhp asimdrdm asimddp", "0xd0b")}
_ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "C.UTF-8",
    "PIP_COMPILE": "0",  # compiling modules that are never imported takes minutes
}


@dataclass(frozen=True)
class Emulator:
    root: Path
    shared: tuple[Path, ...]  # the host's folders that it sees, under the same paths
    home: Path
    core: str = PI_4

    def __post_init__(self):
        cores = (_CPUINFO.format(number, *_CORES[self.core]) for number in range(os.cpu_count()))
        (self.home / self.core).write_text("".join(cores))

    def run(self, *command, cwd):
        shared = ":".join(map(str, self.shared))
        enter = ["unshare", "-Urmn", "sh", "-c", _ENTER, "sh", self.root, shared, cwd]
        done = subprocess.run(
            [*enter, *map(str, command)],
            env=_ENVIRONMENT | {"HOME": str(self.home), "QEMU_CPU": self.core},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done


def debian(cache, suite, packages=()):
    """Only unpacks the packages, since their scripts would need the emulator."""
    root = cache / "+".join((suite, *packages))
    if not root.exists():
        partial = root.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        include = ",".join((*BASE.split(), *packages))
        options = ["--variant=extract", "--architectures=arm64", "--skip=check/qemu"]
        # As a tar file, it needs no root and belongs to whoever unpacks it.
        command = ["mmdebstrap", "--quiet", *options, f"--include={include}", suite]
        subprocess.run([*command, tar := cache / "root.tar"], check=True)
        partial.mkdir()
        subprocess.run(["tar", "-xf", tar, "--exclude=./dev", "-C", partial], check=True)
        tar.unlink()
        libraries = partial / "usr/lib/aarch64-linux-gnu"
        for name in ("blas/libblas.so.3", "lapack/liblapack.so.3"):  # as their scripts would
            (libraries / Path(name).name).symlink_to(name)
        for name in ("bin", "lib"):  # from Debian 13, packages have these only under /usr
            if not (partial / name).exists():
                (partial / name).symlink_to(f"usr/{name}")
        partial.rename(root)
    return root


def conda_python(cache, version):
    """For a Python that no Debian release has."""
    prefix = cache / f"python-{version}"
    if not (ready := prefix / ".ready").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--platform=linux-aarch64"]
        source = ["--override-channels", "--channel=conda-forge", f"python={version}"]
        subprocess.run([*create, f"--prefix={prefix}", *source], check=True)
        ready.touch()
    return prefix / f"bin/python{version}"
