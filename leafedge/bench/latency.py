"""Photo-to-answer latency: one query at a time, after warm-up."""

import statistics
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

from leafedge.formats.result import STAGES, Latency
from leafedge.imaging.decode import decode
from leafedge.progress import track
from leafedge.runtime.predictor import Predictor

_FULL, _QUICK = (1024, 60.0), (64, 5.0)  # most queries, most seconds
_WARM_UP, _FEWEST = 5, 10


def measure_latency(
    predictor: Predictor, photos: Sequence[Path], quick: bool, what: str
) -> Latency:
    """The files are read beforehand, as from a camera, so that the disk's speed stays out."""
    queries, seconds = _QUICK if quick else _FULL
    files = [path.read_bytes() for path in photos]
    for data in islice(cycle(files), _WARM_UP):
        predictor.predict(data)
    timings = []
    start = perf_counter()
    for data in track(islice(cycle(files), queries), "timing", queries, "query"):
        timings.append(predictor.predict(data).timings_ms)
        if len(timings) >= _FEWEST and perf_counter() - start > seconds:
            break
    sizes = [decode(data, min_side=1).size for data in files]
    return Latency(
        samples_ms={stage: tuple(round(each[stage], 3) for each in timings) for stage in STAGES},
        method=f"single stream, {len(timings)} queries on {what}{', quick' if quick else ''}",
        megapixels=round(statistics.median(width * height for width, height in sizes) / 1e6, 2),
    )
