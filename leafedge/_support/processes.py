"""Starts and stops Python processes. Children import this very leafedge, with telemetry off."""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from leafedge._support.optional import TELEMETRY_OFF

PACKAGE = Path(__file__).resolve().parents[1]


def start_python(
    *arguments: str, python: str = sys.executable, ends_itself: bool = False, **options: Any
) -> subprocess.Popen:
    """`options` are those of `subprocess.Popen`. Another `python` keeps its own import path.

    On Linux the child is killed when this process ends, however that happens, or when the returned
    object is dropped. `ends_itself` is for a child that notices this and has to tidy up.
    """
    # Without the working directory on the path, a user's own onnx.py is not imported.
    environment = os.environ | TELEMETRY_OFF | {"PYTHONSAFEPATH": "1"}
    if python == sys.executable:
        # On a device, leafedge may have been copied rather than installed.
        unsafe = {Path.cwd()} - {PACKAGE.parent}
        folders = [Path(entry).absolute() for entry in sys.path]
        environment["PYTHONPATH"] = os.pathsep.join(str(f) for f in folders if f not in unsafe)
    if sys.platform == "linux" and not ends_itself:
        return _start_tied([python, *arguments], env=environment, **options)
    return subprocess.Popen([python, *arguments], env=environment, **options)


def _start_tied(command: list[str], **options: Any) -> subprocess.Popen:
    """The kernel kills the child when our end of a pipe closes.

    Unlike prctl's signal, this does not depend on the starting thread, and needs no slow fork.
    """
    import fcntl

    theirs, ours = os.pipe()
    try:
        child = subprocess.Popen(command, pass_fds=[theirs], **options)
        with suppress(OSError):  # some sandboxes lack it
            fcntl.fcntl(theirs, fcntl.F_SETOWN, child.pid)
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    weakref.finalize(child, os.close, ours)
    return child


def run_python(
    *arguments: str, python: str = sys.executable, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    """Waits for the child and captures its output. The child is killed if the wait is cut short."""
    pipes: dict[str, Any] = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    pipes["stdin"] = subprocess.DEVNULL
    with start_python(*arguments, python=python, errors="replace", **pipes) as child:
        try:
            stdout, stderr = child.communicate(timeout=timeout)
        finally:
            child.kill()
    return subprocess.CompletedProcess(child.args, child.returncode, stdout, stderr)


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """A service manager then stops this process as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
