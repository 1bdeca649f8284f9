"""Generated walks through plots of known incidence, as tracks, plots and scouting logs."""

import json
import math
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import msgspec
import numpy as np

from leafedge.formats.scouting import FINDINGS_FILE, Finding, LogWriter

START = datetime(2026, 5, 4, 9, 30, tzinfo=timezone.utc)
UGANDA, CHILE = (32.6, 0.5), (-71.2, -34.9)
RUST, HEALTHY = "bean/rust", "bean/healthy"
TRUTH = {"clean": 0.0, "some": 0.1, "half": 0.5}


def degrees(x, y, origin=UGANDA):
    """Metres east and north of the origin, on the WGS 84 ellipsoid, as longitude and latitude."""
    latitude = math.radians(origin[1])
    squashed = 1 - 0.00669438 * math.sin(latitude) ** 2
    east = math.degrees(x * math.sqrt(squashed) / 6378137 / math.cos(latitude))
    north = math.degrees(y * squashed**1.5 / 6335439.3)
    return (origin[0] + east + 180) % 360 - 180, origin[1] + north


def ring(left, bottom, right, top, origin=UGANDA):
    corners = (left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)
    return [degrees(x, y, origin) for x, y in corners]


def feature(name, *polygons):
    """Each polygon is a list of rings."""
    kind, rings = ("Polygon", polygons[0]) if len(polygons) == 1 else ("MultiPolygon", polygons)
    geometry = {"type": kind, "coordinates": rings}
    return {"type": "Feature", "properties": {"name": name}, "geometry": geometry}


def write_plots(path, features, **members):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def write_gpx(path, fixes):
    """Of (seconds from START, longitude, latitude)."""
    points = "\n".join(
        f'<trkpt lat="{north:.7f}" lon="{east:.7f}"><ele>1190</ele>'
        f"<time>{START + timedelta(seconds=float(seconds)):%Y-%m-%dT%H:%M:%SZ}</time></trkpt>"
        for seconds, east, north in fixes
    )
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<gpx version="1.1" creator="tests" xmlns="http://www.topografix.com/GPX/1/1">\n'
        f"<trk><name>Walk</name><trkseg>\n{points}\n</trkseg></trk></gpx>\n"
    )
    return path


def finding(label, seconds=0, at=None, origin=UGANDA, **more):
    """`at` is in metres. The label "unsure" is an unsure guess of a healthy leaf."""
    longitude, latitude = degrees(*at, origin) if at is not None else (None, None)
    answer = {"status": "ok", "label": label}
    if label == "unsure":
        answer = {"status": "unsure", "label": HEALTHY}
    return Finding(
        time=START + timedelta(seconds=float(seconds)),
        confidence=0.9,
        longitude=longitude and float(longitude),
        latitude=latitude and float(latitude),
        **answer | more,
    )


def write_log(folder, findings):
    LogWriter(folder).close()
    with (folder / FINDINGS_FILE).open("ab") as file:
        file.writelines(msgspec.json.encode(each) + b"\n" for each in findings)
    return folder


@dataclass(frozen=True)
class Walk:
    """Up and down the rows of adjacent plots, with a pause at each sick plant."""

    pause_s: float = 15
    seed: int = 0
    rows: int = 4  # of each plot, 4 m apart
    per_row: int = 25
    spacing_m: float = 2
    speed: float = 1
    noise_m: float = 3  # on each axis
    drift: float = 0  # the correlation of one second's GPS error with the next one's
    shares: tuple[float, ...] = tuple(TRUTH.values())
    origin: tuple[float, float] = UGANDA

    def plots(self, names=TRUTH):
        right, depth = self.per_row * self.spacing_m + 6, 4 * self.rows + 8
        return [
            feature(name, [ring(-8, depth * n - 6, right, depth * (n + 1) - 6, self.origin)])
            for n, name in enumerate(names)
        ]

    def plants(self):
        """Their places, whether they are sick, and when the scout comes to and leaves them."""
        rng, count = np.random.default_rng(self.seed), self.rows * self.per_row
        sick = np.concatenate([rng.permutation(count) < round(s * count) for s in self.shares])
        row, place = np.divmod(np.arange(len(sick)), self.per_row)
        x = np.where(row % 2, self.per_row - 1 - place, place) * self.spacing_m
        xy = np.c_[x, 4 * row + 8 * (row // self.rows)]
        ways = np.r_[self.spacing_m / 2, np.hypot(*np.diff(xy, axis=0).T)]
        leaves = np.cumsum(ways / self.speed + self.pause_s * sick)
        return xy, sick, leaves - self.pause_s * sick, leaves

    def views(self):
        """For each plant, whether it is sick, and from when to when the camera sees it."""
        _, sick, comes, leaves = self.plants()
        half = self.spacing_m / self.speed / 2
        return list(zip(sick, comes - half, leaves + half, strict=True))

    def fixes(self):
        """A row per second, with the time and the noisy position in metres."""
        xy, _, comes, leaves = self.plants()
        seconds = np.arange(leaves[-1] + 4).round()
        rng = np.random.default_rng([self.seed, int(self.pause_s)])
        errors = rng.normal(0, self.noise_m, (len(seconds), 2))
        for at in range(1, len(errors) if self.drift else 0):
            errors[at] = self.drift * errors[at - 1] + math.sqrt(1 - self.drift**2) * errors[at]
        knots = np.c_[comes, leaves + 1e-6].ravel()
        true = [np.interp(seconds, knots, np.repeat(axis, 2)) for axis in xy.T]
        return np.c_[seconds, np.transpose(true) + errors]

    def findings(self, knows_scenes=True, day=0, **more):
        """One a second, as `camera --gps` logs. Without scenes, each shows something new."""
        seconds, *axes = self.fixes().T.copy()
        for sick, first, last in self.views():
            for moment in np.arange(first, last - 1e-6):
                at = [np.interp(moment, seconds, axis) for axis in axes]
                yield finding(
                    RUST if sick else HEALTHY,
                    day * 86400 + moment,
                    at,
                    self.origin,
                    source="walk.mp4",
                    position_s=float(moment),
                    same_scene=bool(knows_scenes and moment > first),
                    **more,
                )
