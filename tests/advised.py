"""Stored bundles with local names and advice that would do harm if they did not stay text."""

import shutil
from pathlib import Path

from leafedge.formats.advice import Advice, LocalText, add_advice
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, read_bundle

FIXTURES = Path(__file__).parent / "fixtures/version-1c"
ADVICE_TEXT = "=1+1 <b>Mwite</b></script>\nmtaalamu"


def advice_for(labels):
    return Advice(
        {
            "sw": {label: LocalText(f"<i>sw {label}", ADVICE_TEXT) for label in labels},
            "fr": {label: LocalText(f"fr {label}", "Appelez") for label in labels},
        }
    )


def with_advice(source, folder):
    bundle = read_bundle(shutil.copytree(source, folder))
    BUNDLE.write(add_advice(folder, bundle, advice_for(bundle.model.labels)), folder / BUNDLE_FILE)
    return folder
