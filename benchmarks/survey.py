"""How near a survey comes to the truth of generated walks, and what a large one costs.

python benchmarks/survey.py [accuracy|scale]
"""

import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import leafedge
from leafedge._support.machine import peak_memory
from leafedge.data.drawn import draw_leaf
from leafedge.field.survey.incidence import survey_logs
from leafedge.field.survey.plots import PlotsFile

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from walks import HEALTHY, RUST, TRUTH, Walk, write_log, write_plots

SEEDS = range(100, 120)
FINDINGS = 100_000
WALKS = {
    "four rows of 25 plants, 2 m apart": Walk(),
    "one row of 100": Walk(rows=1, per_row=100),
    "GPS error that drifts": Walk(drift=0.95),
    "plants 1 m apart": Walk(spacing_m=1),
}


def estimates(walk, knows_scenes):
    """Value, low and high for each plot of TRUTH."""
    with tempfile.TemporaryDirectory() as work:
        log = write_log(Path(work, "log"), walk.findings(knows_scenes))
        plots = PlotsFile(write_plots(Path(work, "plots.json"), walk.plots()))
        survey = survey_logs([log], plots, 2)
    found = {each.plot.name: each.labels[RUST] for each in survey.latest}
    return [(found[name].value, found[name].low, found[name].high) for name in TRUTH]


def accuracy():
    truth = np.array(list(TRUTH.values()))
    for name, walk in WALKS.items():
        for knows_scenes in True, False:
            pairs = [[replace(walk, seed=s, pause_s=pause) for pause in (15, 60)] for s in SEEDS]
            found = np.array([[estimates(each, knows_scenes) for each in pair] for pair in pairs])
            value, low, high = np.moveaxis(found, -1, 0)
            errors, moves = 100 * abs(value - truth), 100 * abs(value[:, 0] - value[:, 1])
            print(
                f"{name}, {'with' if knows_scenes else 'without'} scenes: "
                f"{((low <= truth + 1e-9) & (truth <= high)).mean():.0%} of intervals cover, "
                f"error {errors.mean():.1f} (worst {errors.max():.1f}), "
                f"longer pauses move it by {moves.mean():.1f} (worst {moves.max():.1f}, "
                f"3 or more in {(moves.max(axis=1) >= 3).sum()} of {len(SEEDS)} pairs)",
                flush=True,
            )


def write_farm(work):
    """Fifty plots. Each finding has a snapshot of 1280x720, which is a link to one of two files."""
    walk = Walk(pause_s=8, rows=6, per_row=100, shares=(0, 0.05, 0.1, 0.3, 0.5) * 10)
    findings = islice(walk.findings(), FINDINGS)
    (pictures := work / "snapshots").mkdir()
    originals = {}

    def with_snapshot(number, finding):
        key = finding.label, number // 50_000  # a file system limits the links to one file
        if key not in originals:
            originals[key] = work / f"{len(originals)}.jpg"
            label = RUST if finding.label == RUST else HEALTHY
            draw_leaf(label, "field", 0, (1280, 720)).save(originals[key], quality=90)
        (pictures / f"{number}.jpg").hardlink_to(originals[key])
        return replace(finding, snapshot=f"snapshots/{number}.jpg")

    write_log(work / "log", (with_snapshot(*each) for each in enumerate(findings)))
    pictures.rename(work / "log/snapshots")
    write_plots(work / "plots.json", walk.plots([f"Plot {n + 1}" for n in range(50)]))


def timed_survey(work):
    started = time.perf_counter()
    survey = leafedge.survey(work / "log", plots=work / "plots.json", out=work / "survey")
    counted = sum(row["findings"] for row in survey.trend if row["label"] == RUST)
    return counted, time.perf_counter() - started, time.process_time(), peak_memory() / 1e6


def time_page(file):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[no_names]
        )
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.set_default_timeout(120_000)
        steps = {
            "opening": lambda: page.goto(file.as_uri()),
            "zooming": lambda: page.click("#plot-1 [data-view]"),
            "a snapshot": lambda: page.dispatch_event(".gallery button >> nth=0", "click"),
        }
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            print(f"  {name}: {time.perf_counter() - started:.2f} s")
        print(f"  elements: {page.locator('*').count():,}")
        browser.close()


def scale(work):
    write_farm(work)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        counted, seconds, cpu_seconds, megabytes = pool.submit(timed_survey, work).result()
    print(f"{counted:,} findings: {seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {megabytes:.0f} MB")
    page = work / "survey/survey.html"
    print(f"The page has {page.stat().st_size / 1e6:.1f} MB. In Chromium at 360x740:")
    time_page(page)


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["accuracy", "scale"]
    if "accuracy" in chosen:
        accuracy()
    if "scale" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            scale(Path(folder))
