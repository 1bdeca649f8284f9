"""The local names and advice that go with a loaded model's answers."""

import os
from pathlib import Path

from leafedge.formats.advice import Advice, read_advice
from leafedge.formats.bundle import read_bundle
from leafedge.runtime.loader import bundle_folder


def open_advice(bundle: Path, then: str | os.PathLike[str] | None = None) -> Advice:
    """The classifier of `then` names a detector's boxes, so its texts come first."""
    folder = bundle_folder(bundle)
    advice = read_advice(folder, read_bundle(folder))
    return advice.updated(open_advice(Path(then))) if then else advice
