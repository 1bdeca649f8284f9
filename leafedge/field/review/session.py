"""One run of `leafedge review`: a folder, perhaps a model, and the page."""

import logging
import shlex
from contextlib import closing, suppress
from pathlib import Path

from leafedge.field.review.labelling import Review
from leafedge.field.review.page import ReviewPage
from leafedge.field.review.zipped import folder_to_review
from leafedge.field.server.server import Server
from leafedge.formats.scouting import SNAPSHOTS_FOLDER, UNSURE_FOLDER, is_log
from leafedge.runtime.loader import load

log = logging.getLogger(__name__)


def run_review(folder: Path, bundle: Path | None, crop: str | None, listen: str) -> str:
    """Until KeyboardInterrupt. Returns what has been labelled, and what to run next."""
    real = folder.resolve()
    if real.name in (SNAPSHOTS_FOLDER, UNSURE_FOLDER) and is_log(real.parent):
        folder = real.parent  # only the log can keep a labelled snapshot from its size limit
    adapt = ["leafedge", "adapt", str(bundle or "BUNDLE"), str(folder), "--out", "adapted"]
    with (
        folder_to_review(folder) as photos,
        closing(Review(photos, load(bundle) if bundle else None, crop)) as review,
    ):
        page = ReviewPage(review, shlex.join(adapt))
        with suppress(KeyboardInterrupt), closing(Server(listen, page.routes)) as server:
            place = review.labels_path if photos == folder else f"{folder} when the review stops"
            log.info(f"Photos: {len(review.photos)}. Labels are saved in {place}")
            log.info(f"The review page is at {server.url}")
            log.info("Press Ctrl-C to stop.")
            server.wait()
    if not (counts := review.counts()):
        return "No photo has a label yet."
    lines = [f"{count:5}  {label}" for label, count in sorted(counts.items())]
    return "\n".join([f"Labelled photos: {counts.total()}", *lines, f"Next: {shlex.join(adapt)}"])
