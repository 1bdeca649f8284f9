"""Chooses the snapshots that a survey's page carries, and makes them small."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice, zip_longest
from pathlib import PureWindowsPath

import numpy as np

from leafedge._support.errors import ImageError
from leafedge._support.progress import track
from leafedge.field.survey.field import groups
from leafedge.field.survey.report.drawing import KINDS
from leafedge.field.survey.sightings import Sightings
from leafedge.imaging.decode import decode
from leafedge.imaging.draw import encode, jpeg_url

# So that the page can be sent to a phone and opens there.
MAX_SNAPSHOTS, _MAX_BYTES = 400, 8 * 10**6
_SIDE, _QUALITY = 360, 60
_TURNS = {"diseased": 4, "unsure": 2, "healthy": 1}  # snapshots of each kind in one round


@dataclass(frozen=True)
class Snapshot:
    row: int
    sighting: np.record
    answer: list[str]
    kind: str
    url: str

    @property
    def local_time(self) -> str:
        return f"{datetime.fromtimestamp(self.sighting.time).astimezone():%Y-%m-%d %H:%M:%S %Z}"

    @property
    def file(self) -> str:
        """The photo or video, without its folders, or the camera."""
        source, seconds = self.sighting.source, self.sighting.position_s
        name = source if "://" in source else PureWindowsPath(source).name
        return (
            name if np.isnan(seconds) else f"{name} at {seconds // 60:.0f}:{int(seconds % 60):02}"
        )


def choose_snapshots(
    sightings: Sightings, kinds: np.ndarray, plots: Sequence[np.ndarray]
) -> dict[int, Snapshot]:
    """By row. Each plot's rows and each answer get their turn, from all along the walk."""
    rows, queues = sightings.rows, []
    for own in plots:
        names = rows.snapshot[own]  # A frame's leaves share one, as do the findings of a pause.
        own = own[names.astype(bool) & np.r_[True, names[1:] != names[:-1]]]
        for alike in groups(np.where(kinds[own] == KINDS.index("unsure"), -1, rows.answer[own])):
            turns = _TURNS[KINDS[kinds[own[alike[0]]]]]
            queues += [_spread_out(own[alike])] * turns  # one iterator, asked several times a round
    in_turn = (row for row in chain.from_iterable(zip_longest(*queues)) if row is not None)
    files = ((row, file) for row in in_turn if (file := sightings.snapshot_file(row)))
    chosen, size = {}, 0
    for row, file in track(list(islice(files, MAX_SNAPSHOTS)), "adding snapshots"):
        try:
            pixels = decode(file, _SIDE // 2).pixels
        except ImageError:
            continue
        pixels.thumbnail((_SIDE, _SIDE))
        url = jpeg_url(encode(pixels, "JPEG", quality=_QUALITY))
        if (size := size + len(url)) > _MAX_BYTES:
            break
        answer = sorted(sightings.answers[rows.answer[row]])
        chosen[row] = Snapshot(row, rows[row], answer, KINDS[kinds[row]], url)
    return chosen


def _spread_out(rows: np.ndarray) -> Iterator[int]:
    """In an order of which every beginning covers the whole list evenly."""
    golden = (5**0.5 - 1) / 2
    return iter(rows[np.argsort(np.arange(len(rows)) * golden % 1)].tolist())
