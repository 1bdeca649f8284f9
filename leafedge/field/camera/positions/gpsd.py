"""A live receiver, through gpsd's JSON protocol (https://gpsd.io/gpsd_json.html)."""

import contextlib
import logging
import re
import socket
import threading
import time
from collections import deque
from datetime import datetime, timezone

import msgspec

from leafedge._support.errors import InputError
from leafedge.field.camera.positions.gpx import NEAR_S
from leafedge.formats.scouting import Position, is_position

log = logging.getLogger(__name__)

_ADDRESS = re.compile(r"gpsd(?::(?://)?(?:([\w.-]*[a-z.][\w.-]*):?)?([0-9]{1,5})?)?", re.IGNORECASE)
_DEFAULT_ADDRESS = "127.0.0.1", 2947
_WATCH = b'?WATCH={"enable":true,"json":true};\n'
_MAX_LINE = 1 << 16
_SILENCE_S, _RETRY_S = 10.0, 1.0
_MAX_CLOCK_ERROR_S = 60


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
        self._closed, self._has_compared_clocks = threading.Event(), False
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
        if is_position(report.lon, report.lat):
            self._fixes.append((time.monotonic(), (round(report.lon, 7), round(report.lat, 7))))
        if report.time and report.time.tzinfo and not self._has_compared_clocks:
            self._has_compared_clocks = True
            error_s = (report.time - datetime.now(timezone.utc)).total_seconds()
            if abs(error_s) > _MAX_CLOCK_ERROR_S:
                log.warning(
                    f"this machine's clock differs from that of {self._name}, so findings get the "
                    f"wrong time. Set the clock, or add --gps-offset {error_s:.0f}."
                )
