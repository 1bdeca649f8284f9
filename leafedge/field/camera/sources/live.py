"""The newest frame of a live source, again and again, through every kind of outage."""

import contextlib
import json
import math
import os
import queue
import re
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Generator
from datetime import datetime, timedelta, timezone
from typing import IO, Any

import numpy as np

from leafedge._support.errors import InputError, LeafedgeError
from leafedge._support.processes import start_python
from leafedge.field.camera.sources import reader
from leafedge.field.camera.sources.addresses import Source
from leafedge.field.camera.sources.drivers import Size
from leafedge.field.camera.sources.frames import Fault, Frame, turned_array
from leafedge.field.camera.sources.reader import Reply

STALE_S = 1.0
SWITCH_OFF_FROM_S = 10  # between frames. Less would be spent on starting again.
_OPENING_S = 20  # on top of the timeout, for the first frame
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 30
_RECOVERED_AFTER = 10  # frames
_EXIT_WITHIN_S = 2
# FFmpeg's own messages quote the address, password and all, so only these phrases are passed on.
_STREAM_FAULTS = {
    r"\b40[13] \(?(Unauthorized|Forbidden)|authorization failed": "wrong user name or password",
    r"\b404 ": "no such path on the camera",
    "Connection refused": "connection refused",
    "Failed to resolve": "unknown host name",
    "No route to host|Network is unreachable": "the host cannot be reached",
}


class LiveCamera:
    def __init__(self, source: Source, size: Size, rotate: int, timeout_s: float) -> None:
        self._source, self._size, self._rotate, self._timeout_s = source, size, rotate, timeout_s
        self._connection: Connection | None = None
        self._last_pixels: np.ndarray | None = None
        self._first_number = self._next_number = 0  # numbers run on across connections

    def frames(self, period_s: float = 0) -> Generator[Frame | Fault, None, None]:
        """Endless. Each frame is taken when it is asked for, at most one in `period_s`."""
        retry_s, in_a_row = _FIRST_RETRY_S, 0
        try:
            while True:
                due = time.monotonic() + period_s
                try:
                    frame = self._newest()
                except LeafedgeError as error:
                    yield self._outage(error)
                    time.sleep(retry_s)
                    retry_s, in_a_row = min(2 * retry_s, _LONGEST_RETRY_S), 0
                    continue
                in_a_row += 1
                if in_a_row >= _RECOVERED_AFTER:
                    retry_s = _FIRST_RETRY_S
                yield frame
                if period_s >= SWITCH_OFF_FROM_S:
                    self._disconnect()
                time.sleep(max(0, due - time.monotonic()))
        finally:
            self._disconnect()

    def _newest(self) -> Frame:
        deadline = time.monotonic() + self._timeout_s
        if self._connection is None:
            self._connection = Connection(self._source, self._size)
            self._first_number = self._next_number
            deadline += _OPENING_S
        fault = "no frame arrived in time"
        while (left := deadline - time.monotonic()) > 0:
            reply, pixels = self._connection.ask(left)
            if reply.error:
                self._last_pixels = None
                raise (InputError if reply.is_lasting else LeafedgeError)(reply.error)
            if pixels is None:
                continue
            if time.monotonic() - reply.captured > STALE_S:
                fault = f"its frames arrive more than {STALE_S:g} s late"
            elif self._last_pixels is not None and _are_equal(pixels, self._last_pixels):
                fault = "its picture is frozen"  # a sensor's noise never repeats
            else:
                self._last_pixels = pixels
                return self._frame(reply, pixels)
        raise LeafedgeError(fault)

    def _frame(self, reply: Reply, pixels: np.ndarray) -> Frame:
        image = turned_array(pixels, self._rotate)
        number = self._first_number + reply.number
        self._next_number = number + 1
        taken = datetime.now(timezone.utc) - timedelta(seconds=time.monotonic() - reply.captured)
        return Frame(image, number, taken, reply.captured, is_live=True)

    def _outage(self, error: LeafedgeError) -> Fault:
        """A stream may come up later. A camera that has never worked is an error."""
        detail = self._disconnect()
        if isinstance(error, InputError):
            raise InputError(f"{self._source.name}: {error}") from error
        reason = f"{self._source.name}: {error}" + (f" ({detail})" if detail else "")
        if self._source.kind != "stream" and not self._next_number:
            raise InputError(reason) from error
        return Fault(reason, datetime.now(timezone.utc))

    def _disconnect(self) -> str:
        connection, self._connection = self._connection, None
        if connection is None:
            return ""
        connection.close()
        return connection.detail()


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    """A few rows tell most frames apart."""
    return np.array_equal(first[::32], second[::32]) and np.array_equal(first, second)


class Connection:
    """One reader process, from its start to its end. Nothing here waits without a limit."""

    def __init__(self, source: Source, size: Size) -> None:
        self._source = source
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # In a session of its own, what it starts can be killed with it.
        # When its stdin closes, it releases the camera and ends.
        self._process = start_python(
            "-u", "-m", reader.__name__, ends_itself=True, start_new_session=True, **pipes
        )
        self._replies: queue.SimpleQueue[tuple[Reply, np.ndarray | None]] = queue.SimpleQueue()
        self._printed: deque[str] = deque(maxlen=30)
        self._threads = [
            threading.Thread(target=self._receive, args=[self._process.stdout], daemon=True),
            threading.Thread(target=self._listen, args=[self._process.stderr], daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        self._send(json.dumps([source.kind, source.address, size]))

    def ask(self, timeout_s: float) -> tuple[Reply, np.ndarray | None]:
        """After a timeout the reply is empty, and the connection is only fit to be closed."""
        self._send("")
        try:
            return self._replies.get(timeout=timeout_s)
        except queue.Empty:
            return Reply(), None

    def close(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_WITHIN_S)
        self._process.kill()
        if hasattr(os, "killpg"):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in a kernel driver
            self._process.wait(_EXIT_WITHIN_S)
        for thread in self._threads:
            thread.join(_EXIT_WITHIN_S)

    def detail(self) -> str:
        """What the camera's library printed about a failure. Complete once this is closed."""
        printed = list(self._printed)
        if self._source.kind == "stream":
            faults = _STREAM_FAULTS.items()
            return next((text for sign, text in faults if re.search(sign, "".join(printed))), "")
        return next(
            (line.strip() for line in printed if re.search("(?i)error|erroneous", line)), ""
        )

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # `_receive` reports a reader that has died
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def _receive(self, pipe: IO[bytes]) -> None:
        with pipe, contextlib.suppress(ValueError):  # it died in the middle of a reply
            for line in pipe:
                reply, pixels = Reply(**json.loads(line)), None
                if reply.shape:
                    data = pipe.read(math.prod(reply.shape))
                    pixels = np.frombuffer(data, np.uint8).reshape(reply.shape)
                self._replies.put((reply, pixels))
        self._replies.put((Reply(error="the process that reads it crashed"), None))

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._printed.append(line.decode(errors="replace"))
