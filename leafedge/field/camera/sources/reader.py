"""The process that holds a live source, so that a read that hangs can be killed.

It reads its settings as a line of JSON, which keeps a password off its command line. A thread
then keeps the newest frame in a slot. Each further line asks for that frame, and is answered by a
`Reply` and the pixels. Frames that nobody asks for are never copied. It ends when stdin closes.
"""

import contextlib
import json
import math
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

import numpy as np

from leafedge._support.errors import InputError
from leafedge.field.camera.sources.drivers import DRIVERS, Captures, widen

_REPLY_WITHIN_S = 0.5
_STALL_S = 0.5
# A stream starts with what it had buffered. A camera must first find its exposure and focus.
_STREAM_SETTLES_S, _CAMERA_SETTLES_S = 0.5, 1.5


@dataclass(frozen=True)
class Reply:
    """Has a `shape` if pixels follow, an `error` if the source has failed, or neither."""

    shape: tuple[int, ...] = ()
    number: int = 0
    captured: float = 0.0
    error: str = ""
    is_lasting: bool = False  # trying again cannot help


def settled(
    captures: Iterable[tuple[np.ndarray, float]], settle_s: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Without the first frames, and the old ones that rush in after a stall."""
    last, pace, trusted_from = None, math.inf, math.inf
    for capture in captures:
        now = time.monotonic()
        if last is None:
            trusted_from = now + settle_s
        else:
            if now - last > max(_STALL_S, 3 * pace):
                trusted_from = max(trusted_from, now + (now - last) / 2)
            pace = now - last
        last = now
        if now >= trusted_from:
            yield capture


class _Slot:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held: tuple[Reply, np.ndarray | None] | None = None
        self.is_wanted = True

    def fill(self, captures: Captures, settle_s: float) -> None:
        try:
            with contextlib.closing(captures):
                for number, (pixels, captured) in enumerate(settled(captures, settle_s)):
                    if not self.is_wanted:
                        return
                    self._put(Reply(pixels.shape, number, captured), pixels)
            self._put(Reply(error="it stopped sending frames"))
        except Exception as error:  # camera libraries raise all kinds
            self._put(
                Reply(error=str(error) or repr(error), is_lasting=isinstance(error, InputError))
            )

    def take(self) -> tuple[Reply, np.ndarray | None]:
        with self._changed:
            self._changed.wait_for(lambda: self._held, _REPLY_WITHIN_S)
            held, self._held = self._held, None
        return held or (Reply(), None)

    def _put(self, reply: Reply, pixels: np.ndarray | None = None) -> None:
        with self._changed:
            self._held = reply, pixels
            self._changed.notify()


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    widen(replies.fileno())
    os.dup2(2, 1)  # what a library prints must not get between the frames
    kind, address, size = json.loads(sys.stdin.readline())
    slot, settle_s = _Slot(), _STREAM_SETTLES_S if kind == "stream" else _CAMERA_SETTLES_S
    filling = threading.Thread(
        target=slot.fill, args=(DRIVERS[kind](address, tuple(size)), settle_s)
    )
    filling.start()
    try:
        for _ in sys.stdin:
            reply, pixels = slot.take()
            replies.write(json.dumps(asdict(reply)).encode() + b"\n")
            if pixels is not None:
                replies.write(np.ascontiguousarray(pixels).data)
            replies.flush()
    finally:
        slot.is_wanted = False
        filling.join(1)
        os._exit(0)  # even if the driver hangs


if __name__ == "__main__":
    main()
