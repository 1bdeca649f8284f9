"""Chooses the snapshots that a survey's page carries, and makes them small."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np

from leafedge._support.errors import ImageError
from leafedge._support.progress import track
from leafedge.field.survey.field import Field
from leafedge.field.survey.report.drawing import kind_of
from leafedge.field.survey.sightings import Sighting
from leafedge.imaging.decode import decode
from leafedge.imaging.draw import encode, jpeg_url

# So that the page can be sent to a phone and opens there.
MAX_SNAPSHOTS, _MAX_BYTES = 400, 8 * 10**6
_SIDE, _QUALITY = 360, 60
_TURNS = {"diseased": 4, "unsure": 2, "healthy": 1}  # snapshots of each kind in one round


@dataclass(frozen=True)
class Snapshot:
    row: int
    sighting: Sighting
    kind: str
    url: str


def choose_snapshots(field: Field, groups: Sequence[np.ndarray]) -> dict[int, Snapshot]:
    """By row. Each group of rows and each answer gets its turn, from all along the walk."""
    queues = []
    for rows in groups:
        by_answer: dict[object, dict[object, int]] = defaultdict(dict)
        for row in rows.tolist():
            if (each := field.sightings[row]).snapshot:
                by_answer[each.answer].setdefault((each.log, each.snapshot), row)
        for firsts in by_answer.values():
            spread = list(firsts.values())
            turns = _TURNS[kind_of(field.sightings[spread[0]])]
            queues += [_spread_out(spread)] * turns  # one iterator, asked several times a round
    in_turn = (row for row in chain.from_iterable(zip_longest(*queues)) if row is not None)
    files = ((row, file) for row in in_turn if (file := field.sightings[row].snapshot_file()))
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
        chosen[row] = Snapshot(row, field.sightings[row], kind_of(field.sightings[row]), url)
    return chosen


def _spread_out(rows: list[int]) -> Iterator[int]:
    """In an order of which every beginning covers the whole list evenly."""
    golden = (5**0.5 - 1) / 2
    return (rows[at] for at in np.argsort(np.arange(len(rows)) * golden % 1))
