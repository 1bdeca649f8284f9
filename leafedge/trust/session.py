"""What is known of the site, from a stretch of photos that belong together."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

import numpy as np

from leafedge.formats.rules import SiteSettings
from leafedge.formats.taxonomy.labels import crop_of
from leafedge.trust.decision import Observation
from leafedge.trust.site import SiteCheck

T = TypeVar("T")

_VIEWS_PER_CHECK = 5  # saves time


class Verdict(str):
    """The word "new" if that holds for any crop, or else "known" if that does, or "unchecked".

    Each answer takes the verdict for its own crop.
    """

    by_crop: Mapping[str, str]

    def __new__(cls, by_crop: Mapping[str, str]) -> "Verdict":
        found = (each for each in ("new", "known") if each in by_crop.values())
        verdict = super().__new__(cls, next(found, "unchecked"))
        verdict.by_crop = by_crop
        return verdict

    def __getnewargs__(self) -> tuple[Mapping[str, str]]:  # type: ignore[override]
        return (self.by_crop,)


def site_of(verdict: str, label: str) -> str:
    """The verdict for one answer. A plain string holds for all crops."""
    if not isinstance(verdict, Verdict) or not label:
        return str(verdict)
    is_all_new = verdict == "new" and "known" not in verdict.by_crop.values()
    return verdict.by_crop.get(crop_of(label), "new" if is_all_new else "unchecked")


class SiteSession:
    """Judges a whole batch with `check`, or follows a stream with `watch`."""

    def __init__(self, settings: SiteSettings, open_check: Callable[[], SiteCheck | None]) -> None:
        """`open_check` is slow the first time, so it is called only once there is work for it."""
        self._settings, self._open_check = settings, open_check
        self._views: deque[tuple[np.ndarray, str]] = deque(maxlen=settings.recent_views)
        self._count, self._verdict = 0, Verdict({})
        self._time: datetime | None = None

    def photos_to_check(self, batch: Sequence[T]) -> list[T]:
        """Spread through a large batch, and none of one that is too small."""
        if len(batch) < self._settings.min_photos or not self._open_check():
            return []
        places = np.linspace(0, len(batch) - 1, min(len(batch), self._settings.max_photos))
        return [batch[round(place)] for place in places]

    def check(self, seen: Sequence[Observation]) -> Verdict:
        """`seen` is what the model made of the `photos_to_check`."""
        seen = list(filter(_is_usable, seen))
        if not seen or not (check := self._open_check()):
            return Verdict({})
        seen = self.photos_to_check(seen) or seen  # there may be many boxes to a photo
        rows = check.embed(np.array([each.features for each in seen]))
        return Verdict(check.verdicts(rows, np.array(list(map(_crop_to_count, seen)))))

    def watch(self, seen: Sequence[Observation], time: datetime) -> Verdict:
        """The verdict so far, from the most recent distinct views since the last long pause."""
        if self._time and abs(time - self._time).total_seconds() > self._settings.pause_seconds:
            self._views.clear()
            self._count, self._verdict = 0, Verdict({})
        self._time = time
        for each in filter(_is_usable, seen):
            if check := self._open_check():
                self._add(check, check.embed(np.asarray(each.features)), _crop_to_count(each))
        return self._verdict

    def _add(self, check: SiteCheck, row: np.ndarray, crop: str) -> None:
        if self._views and check.is_same_view(np.array([r for r, _ in self._views]), row).any():
            return
        self._views.append((row, crop))
        self._count += 1
        if self._count >= self._settings.min_photos and self._count % _VIEWS_PER_CHECK == 0:
            rows, crops = map(np.array, zip(*self._views, strict=True))
            found = check.verdicts(rows, crops)
            decided = {crop: site for crop, site in found.items() if site != "unchecked"}
            self._verdict = Verdict({**found, **self._verdict.by_crop, **decided})


def _is_usable(seen: Observation) -> bool:
    return seen.features is not None and not seen.retake


def _crop_to_count(seen: Observation) -> str:
    return crop_of(seen.label) if seen.is_familiar else ""
