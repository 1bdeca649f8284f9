"""What the tests of `bench` and `report` share: stored bundles, and results made to order."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from commands import leafedge

from leafedge import load
from leafedge.data.drawn import draw_leaf
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE, read_bundle
from leafedge.formats.files import sha256_of
from leafedge.formats.model import TASKS
from leafedge.formats.result import RESULT, STAGES, Answer, Latency, RegionResult
from leafedge.measuring.report.comparison import read_results
from leafedge.runtime.evaluation import by_region, score

STORED = Path(__file__).parent / "fixtures/version-1"
CLASSIFIER, DETECTOR = STORED / "bundle", STORED / "detector"
LABELS = ("bean/rust", "bean/healthy", "tomato/late_blight", "tomato/healthy")


def bench(bundle, out, *options):
    """The one result that the command leaves in `out`."""
    leafedge("bench", bundle, "--quick", "--threads", "1", "--out", out, *options)
    (result,) = read_results([out])
    return result


def altered(bundle, copy, files=(), change=lambda description: description):
    """A sound copy of a bundle, with some files' bytes and its description changed."""
    shutil.copytree(bundle, copy)
    description = read_bundle(copy)
    for name, content in dict(files).items():
        (copy / name).write_bytes(content)
        description.sha256[name] = sha256_of(copy / name)
    BUNDLE.write(change(description), copy / BUNDLE_FILE)
    return copy


def answers(region, right, photos=20):
    """The first `right` are right, and confidence falls from each photo to the next."""
    return [
        Answer(
            id=f"{region}-{i:03}",
            name=f"{i}.jpg",
            region=region,
            group=str(i),
            truth=LABELS[i % 4],
            label=LABELS[(i + (i >= right)) % 4],
            confidence=round(1 - i / 100, 2),
            status="ok" if i < photos // 2 else "unsure",
        )
        for i in range(photos)
    ]


def result_of(bundle, ms, *tested, device="board", **changes):
    """A result in which every query took `ms`. Each of `tested` is a list of answers."""
    stored = RESULT.read(next((STORED / "results").glob("bundle-*.json")))
    predicted = tuple(answer for region in tested for answer in region)
    made = {
        "bundle": bundle,
        "origin": replace(stored.origin, run_id=bundle, synthetic=False, random_weights=False),
        "device": {"name": device},
        "gate": "passed",
        "latency": Latency(dict.fromkeys(STAGES, (ms / 4,) * 10), "single stream", 1.0),
        "answers": predicted,
        "regions": {
            name: RegionResult(
                len(each), score(TASKS[changes.get("task", "classify")], each), "every photo"
            )
            for name, each in by_region(predicted).items()
        },
    }
    return replace(stored, **made | changes)


def report(folder, results, name, *options):
    """Stores the results, runs the command, and returns its file and what it printed."""
    for number, result in enumerate(results):
        RESULT.write(result, folder / "results" / f"{number}.json")
    printed = leafedge("report", folder / "results", "--out", folder / name, *options).stdout
    return folder / name, printed


def confident(bundle, copy):
    """The stored classifier is never sure enough for `ok`. This copy of it always is."""
    shutil.copytree(bundle, copy)
    description = json.loads((copy / BUNDLE_FILE).read_text())
    limits = {"min_confidence": 0.0, "min_familiarity": 0.0, "needs_site_evidence": False}
    description["model"]["trust"] |= limits
    (copy / BUNDLE_FILE).write_text(json.dumps(description))
    return copy


def photos_that_it_gets_right(bundle, folder):
    """Drawn leaves, each in the folder of the label that the bundle gives it."""
    predictor = load(bundle, threads=1)
    for number in range(24):
        leaf = draw_leaf(predictor.labels[number % len(predictor.labels)], "field", f"n{number}")
        (place := folder / predictor.predict(leaf).label).mkdir(parents=True, exist_ok=True)
        leaf.save(place / f"{number}x.png")
    return folder
