"""A live receiver, through gpsd's JSON protocol (https://gpsd.io/gpsd_json.html)."""

import contextlib
import re
import socket
import threading
import time
from collections import deque
from datetime import datetime, timezone

import msgspec

from leafedge._support.errors import InputError
from leafedge.field.camera.positions.track import NEAR_S
from leafedge.formats.scouting import Position, is_position

_ADDRESS = re.compile(r"gpsd(?::(?://)?(?:([\w.-]*[a-z.][\w.-]*):?)?([0-9]{1,5})?)?", re.IGNORECASE)
_DEFAULT_ADDRESS = "127.0.0.1", 2947
_WATCH = b'?WATCH={"enable":true,"json":true};\n'
_MAX_LINE = 1 << 16
_SILENCE_S, _RETRY_S = 10.0, 1.0
_MAX_DELAY_S = 1.0  # of a report. Following its jitter could put frames out of order.


class _Report(msgspec.Struct):
    kind: str = msgspec.field(name="class")
    mode: int = 0  # 2 and 3 are fixes in two and three dimensions
    time: datetime | None = None
    lon: float | None = None
    lat: float | None = None


def gpsd_address(text: str) -> tuple[str, int] | None:
    """The host and port in gpsd, gpsd:PORT or gpsd:HOST:PORT. Any other text gives None."""
    if not (match := _ADDRESS.fullmatch(text)):
        return None
    return match[1] or _DEFAULT_ADDRESS[0], int(match[2] or _DEFAULT_ADDRESS[1])


class Receiver:
    """Follows gpsd on a thread, and connects again when it falls silent."""

    def __init__(self, address: tuple[str, int]) -> None:
        self._address, self._name = address, "gpsd at {}:{}".format(*address)
        # By their arrival, since a board without a network often has the wrong time of day.
        self._fixes: deque[tuple[float, Position]] = deque(maxlen=200)
        self._closed = threading.Event()
        self._time_at_zero: float | None = None  # of time.monotonic(), as a POSIX timestamp
        try:
            self._socket = self._connect()
        except (OSError, OverflowError, UnicodeError) as error:
            raise InputError(
                f"cannot reach {self._name} ({error}). Start gpsd, or give --gps gpsd:HOST:PORT."
            ) from error
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def position_at(self, clock: float) -> Position | None:
        """For a moment of time.monotonic(). None unless a fix arrived near it."""
        near = [fix for fix in self._fixes.copy() if abs(fix[0] - clock) <= NEAR_S]
        return min(near, key=lambda fix: abs(fix[0] - clock))[1] if near else None

    def time_at(self, clock: float) -> datetime | None:
        """The satellites' time for a moment of time.monotonic(). None before the first fix."""
        if self._time_at_zero is None:
            return None
        return datetime.fromtimestamp(self._time_at_zero + clock, timezone.utc)

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join(_RETRY_S)

    def _connect(self) -> socket.socket:
        connection = socket.create_connection(self._address, _SILENCE_S)
        connection.sendall(_WATCH)
        return connection

    def _follow(self) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(OSError), self._socket, self._socket.makefile("rb") as lines:
                while not self._closed.is_set() and (line := lines.readline(_MAX_LINE)):
                    with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                        self._take(msgspec.json.decode(line, type=_Report))
            while not self._closed.wait(_RETRY_S):
                with contextlib.suppress(OSError):
                    self._socket = self._connect()
                    break
        self._socket.close()

    def _take(self, report: _Report) -> None:
        if report.kind != "TPV" or report.mode < 2 or report.lon is None or report.lat is None:
            return
        now = time.monotonic()
        if report.time and report.time.tzinfo:
            at_zero = report.time.timestamp() - now
            if self._time_at_zero is None or abs(at_zero - self._time_at_zero) > _MAX_DELAY_S:
                self._time_at_zero = at_zero
        if is_position(report.lon, report.lat):
            self._fixes.append((now, (round(report.lon, 7), round(report.lat, 7))))
