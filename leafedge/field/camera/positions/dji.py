"""A track in the subtitles (.SRT) that a DJI drone writes beside each video."""

import re
from pathlib import Path

from leafedge._support.errors import InputError
from leafedge.field.camera.positions.track import Track, track_text
from leafedge.formats.scouting import Position, is_position

_TIME = r"(\d{1,2}):(\d\d):(\d\d)[,.](\d{3})"
_CUE = re.compile(rf"{_TIME} *--> *{_TIME}([^\0]*?)(?=[\d:,.]{{11,12}} *-->|\Z)")
_NUMBER = r"\s*(-?\d+\.\d+)"
_LATITUDE = re.compile(rf"latitude\s*:{_NUMBER}")
_LONGITUDE = re.compile(rf"longt?itude\s*:{_NUMBER}")  # some models misspell it
_PAIR = re.compile(rf"(?:GPS|RTK) ?\({_NUMBER},{_NUMBER}(,\s*[-\d.]+M)?")
_MAX_MISMATCH_S = 3


def read_subtitles(path: Path, duration_s: float) -> Track:
    """By the position in the video, which lasts `duration_s`. So no clock is needed."""
    cues = _CUE.findall(track_text(path))
    fixes = [(_seconds(*cue[:4]), place) for cue in cues if (place := _position(cue[-1]))]
    if not fixes:
        raise InputError(
            f"{path} has no positions. Give the .SRT file of a DJI drone that had a GPS fix."
        )
    end_s = _seconds(*cues[-1][4:8])
    if duration_s and abs(end_s - duration_s) > _MAX_MISMATCH_S:
        raise InputError(
            f"{path} lasts {end_s:.0f} seconds, and the video {duration_s:.0f}. Give the video as "
            "the drone saved it, with the .SRT file of the same name."
        )
    return Track(fixes)


def _seconds(hours: str, minutes: str, seconds: str, thousandths: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + int(seconds) + int(thousandths) / 1000


def _position(text: str) -> Position | None:
    if (north := _LATITUDE.search(text)) and (east := _LONGITUDE.search(text)):
        place = float(east[1]), float(north[1])
    elif pair := _PAIR.search(text):
        place = float(pair[1]), float(pair[2])
        # The longitude comes first, except on the Matrice models, which give the height a unit.
        if pair[3] or abs(place[1]) > 90:
            place = place[1], place[0]
    else:
        return None
    return place if is_position(*place) else None
