"""Temperature, power and throttling, from whichever sources a Jetson, Pi or PC has."""

import contextlib
import os
import re
import subprocess
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from time import monotonic

from leafedge.formats.result import Conditions

_TOTAL_RAILS = ("VDD_IN", "POM_5V_IN")
# Not connected, the chip's own sum, and a rail that AGX Orin also counts in VIN_SYS_5V0.
_SKIPPED_RAILS = re.compile(r"^NC$|sum of shunt|^VDDQ_VDD2_1V8AO$", re.IGNORECASE)
_PI_UNDERVOLTAGE, _PI_SLOWED, _PI_HAS_OCCURRED = 0b0001, 0b1110, 16  # two masks and a shift
_SECONDS_APART = 1.0


@dataclass(frozen=True)
class Alarm:
    active: bool
    history: int  # changes when it goes off, even between two readings


@dataclass(frozen=True)
class Reading:
    time: float
    temperature_c: float | None
    watts: float | None
    throttling: Alarm | None
    undervoltage: Alarm | None


class Board:
    """`root` is where `sys/` lies. Whatever is absent or unreadable reads as None."""

    def __init__(self, root: Path = Path("/"), clock: Callable[[], float] = monotonic) -> None:
        self._sys, self._clock = root / "sys", clock
        self._is_pi = _pi_state() is not None
        self._energy: tuple[float, dict[Path, float]] | None = None
        self.power_source: str | None = None  # what the watts cover, once there are any

    def read(self) -> Reading:
        throttling, undervoltage = self._pi_alarms() if self._is_pi else (self._throttling(), None)
        watts = self._pi_watts() if self._is_pi else self._jetson_watts() or self._rapl_watts()
        return Reading(self._clock(), self._temperature(), watts, throttling, undervoltage)

    def power_mode(self) -> str | None:
        if mode := re.search(r"NV Power Mode: *(.+)", _output("nvpmodel", "-q")):
            return mode[1].strip()
        governor = _text(self._sys / "devices/system/cpu/cpu0/cpufreq/scaling_governor")
        return f"{governor} governor" if governor else None

    def _temperature(self) -> float | None:
        zones = self._sys.glob("devices/virtual/thermal/thermal_zone*")
        # A Jetson's PMIC zone is a constant, and a sensor that is off reads -256.
        files = [zone / "temp" for zone in zones if "PMIC" not in _text(zone / "type")]
        for chip in self._sys.glob("class/hwmon/*"):
            files += [] if "PMIC" in _text(chip / "name") else chip.glob("temp*_input")
        degrees = [value / 1000 for value in map(_number, files) if value is not None]
        return max((each for each in degrees if -40 < each < 150), default=None)

    def _throttling(self) -> Alarm | None:
        """Clocks that the kernel holds down, Intel's counters and a Jetson's over-current ones."""
        brakes = [
            _number(device / "cur_state")
            for device in self._sys.glob("devices/virtual/thermal/cooling_device*")
            if re.search("cpufreq|devfreq|-balanced", _text(device / "type"))
        ]
        counters = [
            *self._sys.glob("devices/system/cpu/cpu*/thermal_throttle/*_throttle_count"),
            *self._sys.glob("class/hwmon/*/oc*_event_cnt"),
        ]
        counts = [count for count in map(_number, counters) if count is not None]
        if not counts and all(state is None for state in brakes):
            return None
        return Alarm(any(brakes), int(sum(counts)))

    def _pi_alarms(self) -> tuple[Alarm | None, Alarm | None]:
        if (state := _pi_state()) is None:
            return None, None
        slowed, weak = (
            Alarm(bool(state & mask), state >> _PI_HAS_OCCURRED & mask)
            for mask in (_PI_SLOWED, _PI_UNDERVOLTAGE)
        )
        return slowed, weak

    def _pi_watts(self) -> float | None:
        text = _output("vcgencmd", "pmic_read_adc")
        amps = dict(re.findall(r"(\S+)_A current\(\d+\)=(\d+\.?\d*)A", text))
        volts = dict(re.findall(r"(\S+)_V volt\(\d+\)=(\d+\.?\d*)V", text))
        if not (rails := amps.keys() & volts.keys()):
            return None
        self.power_source = "the Pi's internal rails, without USB"
        return sum(float(amps[rail]) * float(volts[rail]) for rail in rails)

    def _jetson_watts(self) -> float | None:
        rails: dict[str, float | None] = {}
        for label in self._sys.glob("bus/i2c/devices/*/hwmon/hwmon*/in*_label"):
            channel = label.name.removeprefix("in").removesuffix("_label")
            if (current := label.with_name(f"curr{channel}_input")).exists():
                mv, ma = _number(label.with_name(f"in{channel}_input")), _number(current)
                rails[_text(label)] = None if mv is None or ma is None else mv * ma / 1000
        for label in self._sys.glob("bus/i2c/devices/*/iio:device*/rail_name_*"):
            channel = label.name.removeprefix("rail_name_")
            rails[_text(label)] = _number(label.with_name(f"in_power{channel}_input"))
        names = [name for name in _TOTAL_RAILS if name in rails][:1]
        names = names or sorted(name for name in rails if not _SKIPPED_RAILS.search(name))
        milliwatts = [value for name in names if (value := rails[name]) is not None]
        if not names or len(milliwatts) < len(names):  # a partial sum would mislead
            return None
        self.power_source = " + ".join(names)
        return sum(milliwatts) / 1000

    def _rapl_watts(self) -> float | None:
        """The mean since the last reading, from counters of microjoules that wrap around."""
        zones = self._sys.glob("class/powercap/intel-rapl:*")
        packages = [zone for zone in zones if _text(zone / "name").startswith("package")]
        counts = {p: count for p in packages if (count := _number(p / "energy_uj")) is not None}
        now = self._clock()
        before, self._energy = self._energy, (now, counts)
        if not counts or not before or before[1].keys() != counts.keys() or now <= before[0]:
            return None
        used = sum(
            (count - before[1][zone]) % (_number(zone / "max_energy_range_uj") or 2**64)
            for zone, count in counts.items()
        )
        self.power_source = "the CPU package (RAPL)"
        return used / 1e6 / (now - before[0])


def _pi_state() -> int | None:
    found = re.search(r"throttled=(0x[0-9a-fA-F]+)", _output("vcgencmd", "get_throttled"))
    return int(found[1], 16) if found else None


def _output(*command: str) -> str:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
        return done.stdout.decode(errors="replace")
    return ""


def _text(path: Path) -> str:
    """With os.read, since Python's files turn a Jetson sensor's EAGAIN into a TypeError."""
    with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
        return os.read(file.fileno(), 256).decode(errors="replace").strip()
    return ""


def _number(path: Path) -> float | None:
    with contextlib.suppress(ValueError):
        return float(_text(path))
    return None


class Monitor:
    """On a thread, because power read between two queries would be an idle board's."""

    def __init__(self, board: Board) -> None:
        self._board, self._readings = board, [board.read()]
        self._lock, self._done = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Monitor":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def lap(self) -> Conditions:
        """The conditions since the last lap."""
        with self._lock:
            readings = [*self._readings, self._board.read()]
            self._readings = readings[-1:]
        return conditions_of(readings)

    def _watch(self) -> None:
        while not self._done.wait(_SECONDS_APART):
            with self._lock:
                self._readings.append(self._board.read())


def conditions_of(readings: Sequence[Reading]) -> Conditions:
    """The first and the last reading are from just before and after the queries."""
    degrees = [each.temperature_c for each in readings if each.temperature_c is not None]
    spans = [(b.time - a.time, b.watts) for a, b in pairwise(readings[:-1]) if b.watts is not None]
    seconds = sum(span for span, _ in spans)
    return Conditions(
        temperature_c=round(max(degrees), 1) if degrees else None,
        watts=round(sum(span * watts for span, watts in spans) / seconds, 3) if seconds else None,
        throttled=_went_off([each.throttling for each in readings]),
        undervoltage=_went_off([each.undervoltage for each in readings]),
    )


def _went_off(states: Sequence[Alarm | None]) -> bool | None:
    known = [state for state in states if state]
    return any(s.active or s.history != known[0].history for s in known) if known else None
