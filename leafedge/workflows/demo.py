"""The main job in one go: train, export to all four formats, measure, report."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from leafedge import api
from leafedge.data.drawn import STYLES, write_drawn_dataset
from leafedge.errors import LeafedgeError
from leafedge.formats.documents import timestamp
from leafedge.formats.result import RESULT

log = logging.getLogger(__name__)

# Each format in FP32, and one INT8 model to show the trade-off.
_EXPORTS = [
    ("cpu", "fp32"),
    ("intel", "fp32"),
    ("rpi", "fp32"),
    ("jetson", "fp32"),
    ("intel", "int8"),
]
_DRAWN_PER_CLASS = 20
_DRAWN_SIZE = 112  # drawn spots are large, and a small input keeps the demo short


def run_demo(
    data: Sequence[str], flags: dict[str, Any], out: Path, show: Callable[[str], None]
) -> tuple[Path, int]:
    """Takes `train`'s flags. Returns the report, and how many steps failed."""
    if not data:
        log.info("no DATA was given, so the demo draws synthetic leaves to train on")
        folders = {style: out / "leaves" / f"drawn-{style}" for style in STYLES}
        data = [
            str(write_drawn_dataset(f, style, _DRAWN_PER_CLASS)) for style, f in folders.items()
        ]
        flags = flags | {"set": {"size": _DRAWN_SIZE} | flags["set"]}
    run = api.train(data, **flags, out=out / "run")
    show(run.summary)

    bundles, failures = [], 0
    for target, precision in _EXPORTS:
        log.info(f"exporting {precision} for {target}")
        folder = out / "bundles" / f"{target}-{precision}"
        try:
            bundles.append(api.export(run, target=target, precision=precision, out=folder))
        except LeafedgeError as error:
            log.warning(f"{target} {precision}: {error}")
            if precision == "fp32":  # refusing INT8 is the gate at work
                failures += 1
        else:
            show(bundles[-1].summary)
    if not bundles:
        raise LeafedgeError("no model could be exported, so there is no report")

    started = timestamp()
    results = api.bench(
        bundles, quick=True, out=out / "results", on_result=lambda variant: show(variant.summary)
    )
    # The folder may also hold the results of an earlier demo, whose bundles are gone.
    files = filter(RESULT.is_format_of, sorted(results.path.glob("*.json")))
    fresh = [file for file in files if RESULT.read(file).created >= started]
    return api.report(fresh, out=out / "report.html").path, failures + len(results.failures)
