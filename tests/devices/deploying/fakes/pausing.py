"""Runs a device's step, and holds it just before the action that `~/pause-at` describes.

That file has patterns for Python's audit events, one per line, which must match in turn.
"""

import os
import re
import sys
import time
from pathlib import Path

wanted, paused = Path.home() / "pause-at", Path.home() / "paused"
patterns = wanted.read_text().splitlines() if wanted.exists() else []


def hold(event, arguments):
    is_action = event.startswith(("open", "os.", "shutil.", "subprocess."))
    if is_action and patterns and re.search(patterns[0], f"{event} {arguments[:2]}"):
        patterns.pop(0)
        if not patterns:
            wanted.write_text(str(os.getpid()))
            wanted.rename(paused)
            while paused.exists():
                time.sleep(0.05)


sys.addaudithook(hold)
exec(sys.argv[-1])
