"""Writes a starter's folder in the package from a trained run.

    python -m leafedge.exporting.starter_files NAME RUN [FORMAT...]

The folder is both a run, less its photos and any published backbone, and an ONNX bundle, less the
graph's weights. For each FORMAT, INT8 is checked on the run's photos, and the result is recorded.
"""

import logging
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from leafedge._support.errors import ExportError
from leafedge.exporting.bundling import write_model_files
from leafedge.exporting.candidates import Candidate, Converter
from leafedge.exporting.choose import Checked
from leafedge.exporting.gate import REFERENCES, choose_photos
from leafedge.exporting.gate.classification import LabelReference
from leafedge.exporting.targets import read_target
from leafedge.exporting.trace import to_onnx
from leafedge.formats.bundle import BUNDLE, BUNDLE_FILE
from leafedge.formats.documents import timestamp
from leafedge.formats.features import FEATURES_FILE
from leafedge.formats.files import sha256_of
from leafedge.formats.gate import Gate
from leafedge.formats.manifest import Manifest
from leafedge.formats.run import BACKBONE_PREFIX, FINGERPRINTS_FILE, RUN, RUN_FILE, WEIGHTS_FILE
from leafedge.formats.starter import GRAPH_FILE, GRAPH_WEIGHTS_FILE, STARTER, STARTER_FILE, Starter
from leafedge.formats.taxonomy.catalogue import catalogue
from leafedge.runtime import starters
from leafedge.runtime.backends import BACKENDS, open_engine
from leafedge.runtime.pretrained import Weights
from leafedge.runtime.starters.filling import starter_weights, write_graph_weights
from leafedge.training.engines import TorchEngine
from leafedge.training.runs import load_run, save_weights
from leafedge.training.settings import PRETRAINED
from leafedge.training.trained import load_trained, trained_engine

log = logging.getLogger(__name__)


def write_starter(
    source: Path, folder: Path, int8_formats: Sequence[str], fp16_formats: Sequence[str] = ()
) -> None:
    folder.mkdir(exist_ok=True)
    _write_run(source, folder)
    starter = replace(
        write_shipped_bundle(folder),
        int8=_gates(source, folder, "int8", int8_formats),
        fp16=_gates(source, folder, "fp16", fp16_formats),
    )
    STARTER.write(starter, folder / STARTER_FILE)


def _write_run(source: Path, folder: Path) -> None:
    run, model = load_run(source)
    is_published = run.recipe["method"] == "probe" and run.recipe["weights"] == PRETRAINED
    weights = model.head.state_dict(prefix="head.")
    if not is_published:
        weights |= model.encoder.backbone.state_dict(prefix=BACKBONE_PREFIX)
        weights = {name: each.half() if each.ndim > 1 else each for name, each in weights.items()}
    save_weights(weights, folder / WEIGHTS_FILE)
    for name in (FINGERPRINTS_FILE, FEATURES_FILE):
        shutil.copyfile(source / name, folder / name)
    sources = [catalogue()[region] for region in run.origin.regions if region in catalogue()]
    credits = {f"{source.title} ({source.credit})": source.licence for source in sources}
    rules = {k: replace(rule, needs_known_site=True) for k, rule in run.model.trust.rules.items()}
    starter = replace(
        run,
        model=replace(run.model, trust=replace(run.model.trust, rules=rules, resemblance={})),
        origin=replace(run.origin, name=folder.name, licences=run.origin.licences | credits),
        architecture=replace(run.architecture, backbone_stored=not is_published),
    )
    RUN.write(starter, folder / RUN_FILE)


def write_shipped_bundle(folder: Path) -> Starter:
    """Adds a bundle, less its graph's weights, to the folder of a classifier or a detector."""
    run, model = load_trained(folder)
    with tempfile.TemporaryDirectory() as scratch:
        work, weights = Path(scratch), starter_weights(folder)
        to_onnx(model, run.model, work / GRAPH_FILE, folded=False)  # folding changes weights
        tensors = _take_weights_out(work / GRAPH_FILE, weights)
        write_graph_weights(weights, tensors, work / GRAPH_WEIGHTS_FILE)
        engine = open_engine("onnx", work / GRAPH_FILE, "fp32")
        reference = REFERENCES[run.model.kind](trained_engine(model), run.model, [])
        gate = reference.check(engine, "fp32", reference.max_drop(None))
        backend = replace(BACKENDS["onnx"], suffixes=(".onnx", ".weights"))
        checked = Checked(Candidate(backend, "fp32", work / GRAPH_FILE), engine, gate)
        staging = work / "bundle"
        staging.mkdir()
        bundle = write_model_files(staging, folder, run, read_target("cpu"), [checked], None)
        for name in set(bundle.sha256) - {GRAPH_WEIGHTS_FILE}:
            shutil.copyfile(staging / name, folder / name)
    checksums = dict(bundle.sha256)
    if not run.model.kind.finds_boxes:  # the finder remembers no features
        checksums[FEATURES_FILE] = sha256_of(folder / FEATURES_FILE)
    BUNDLE.write(replace(bundle, sha256=checksums), folder / BUNDLE_FILE)
    return Starter(tensors, sum(4 * weights[name].size for name in tensors), int8={})


def _take_weights_out(path: Path, weights: Weights) -> tuple[str, ...]:
    """What `weights` lacks stays in the graph, as DINOv2's resampled position embedding does."""
    model, names, offset = onnx.load(path), [], 0
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and np.array_equal(values, weights.get(tensor.name, [])):
            onnx.external_data_helper.set_external_data(
                tensor, GRAPH_WEIGHTS_FILE, offset, values.nbytes
            )
            tensor.ClearField("raw_data")
            names.append(tensor.name)
            offset += values.nbytes
    path.write_bytes(model.SerializeToString())
    return tuple(names)


def _gates(source: Path, folder: Path, precision: str, formats: Sequence[str]) -> dict[str, Gate]:
    """The gate of each format whose model in this precision, made without photos, is fit to offer.

    It must pass in every region that has enough independent photos to tell, and fail in none.
    """
    if not formats:
        return {}
    run, model = load_run(folder)
    photos = choose_photos(Manifest.load(source), run.model.labels)[1]
    photos = [photo for photo in photos if photo.label]  # others may show no crop that it knows
    reference, gates = LabelReference(TorchEngine(model), run.model, photos), {}
    with tempfile.TemporaryDirectory() as work:
        for format in formats:
            converter = Converter(folder, BACKENDS[format], Path(work), run.model, [])
            try:
                engine = converter.make(precision).open_on_host()
                gate = reference.check(engine, precision, reference.max_drop(None))
            except ExportError as error:
                log.warning(f"{format} is offered without {precision}: {error}")
                continue
            verdicts = {region.verdict for region in gate.regions.values() if region.loss_interval}
            if verdicts != {"passed"}:
                log.warning(f"{format} is offered without {precision}, which may lose: {gate}")
                continue
            runtime = f"{engine.info['runtime']} {engine.info['version']}"
            gates[format] = replace(gate, recorded=f"on {timestamp()[:10]} with {runtime}")
    return gates


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("leafedge").setLevel(logging.INFO)
    write_starter(Path(sys.argv[2]), starters.FOLDER / sys.argv[1], sys.argv[3:])
