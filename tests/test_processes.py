import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from field.camera.rigs import is_running, wait_for

from leafedge._support.processes import start_python

CHILD = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
PARENT = """
import sys
from leafedge._support.processes import start_python
start_python("-c", sys.argv[1]).wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a child to its parent")
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_child_ends_with_its_parent(ending):
    with start_python("-c", PARENT, CHILD, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.send_signal(ending)
    try:
        wait_for(lambda: not is_running(child))
    finally:
        if is_running(child):
            os.kill(child, signal.SIGKILL)


def test_a_child_outlives_the_thread_that_started_it():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ThreadPoolExecutor(1) as pool:
        child = pool.submit(start_python, "-c", "print(input())", **pipes).result()
    assert child.communicate(b"still here\n")[0].strip() == b"still here"
