"""Turns a library's detector into a run on disk, and back."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from torch import nn

from leafedge.evaluate import answer_photos, by_region
from leafedge.formats.manifest import Manifest, Photo
from leafedge.formats.model import ModelSpec, Origin, Trust, tree_of
from leafedge.formats.run import Architecture, Run, ValidationScore
from leafedge.imaging.preprocess import Preprocessing
from leafedge.imaging.quality import measure_quality, sample_of
from leafedge.metrics.detection import best_f1_score, match_boxes, mean_ap
from leafedge.runtime.detector import Detector
from leafedge.train.cache import digest, weights_digest
from leafedge.train.detect.job import Learned
from leafedge.train.features import open_photo, torch_info
from leafedge.train.model import best_device
from leafedge.train.runs import count_gmacs, load_weights
from leafedge.train.trust import LEAST_QUALITY, least_quality

CHECKPOINT_FILE = "checkpoint.pt"  # in the scratch run of a model that was trained elsewhere
USUAL_MIN_SCORE = 0.25
_QUALITY_PHOTOS = 200


class NetworkEngine:
    """The trained detector as one more engine."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._device = next(network.parameters()).device
        self.info = torch_info(self._device)

    @torch.no_grad()
    def run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        outputs = self._network(torch.tensor(image, device=self._device))
        return {name: value.cpu().numpy() for name, value in outputs.items()}


def library(family: str) -> ModuleType:
    """The module for "yolo" or "rfdetr". Each imports its own extra."""
    return importlib.import_module(
        f"leafedge.train.detect.{'yolo' if family == 'yolo' else 'detr'}"
    )


def describe(
    learned: Learned, labels: Sequence[str], manifest: Manifest, recipe: str, tile: int | None
) -> tuple[ModelSpec, Origin, Architecture, dict[str, ValidationScore]]:
    """Chooses the least score and the retake limits on the validation photos, and scores them."""
    module, (width, height) = library(learned.family), learned.size
    network = module.for_export(learned.network, learned.decoder, learned.size)
    blank = np.zeros((1, height, width, 3), np.uint8)
    gmacs = count_gmacs(network, width, height)
    engine = NetworkEngine(network.to(best_device()))
    spec = ModelSpec(
        task="detect",
        labels=tuple(labels),
        tree=tree_of(labels),
        decoder=learned.decoder,  # type: ignore[arg-type]
        preprocessing=Preprocessing.whole(
            "letterbox" if learned.family == "yolo" else "stretch", width, height
        ),
        outputs={name: value.shape for name, value in engine.run(blank).items()},
        trust=Trust(min_confidence=USUAL_MIN_SCORE, min_quality=LEAST_QUALITY),
        tile=tile,
    )
    spec, validation = _calibrated(engine, spec, manifest.in_split("val"))
    origin = Origin(
        run_id=digest(weights_digest(learned.network), spec)[:16],
        name=f"{recipe} {learned.name} {width if width == height else f'{width}x{height}'}px",
        backbone=learned.name,
        recipe=recipe,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        gmacs=round(gmacs, 3),
        licences={learned.name: module.LICENCE},
        regions=tuple(dict.fromkeys(photo.region for photo in manifest.in_split("train"))),
        synthetic=bool(manifest.synthetic_regions),
    )
    architecture = Architecture(learned.name, learned.arguments, (), learned.family, (), ())
    return spec, origin, architecture, validation


def load_network(folder: Path, run: Run, trust_checkpoint: bool = False) -> nn.Module:
    module, shape = library(run.architecture.head), run.model.preprocessing
    if run.origin.imported:
        network = module.read_checkpoint(folder / CHECKPOINT_FILE, trust_checkpoint).network
    else:
        network = module.build(run.architecture.backbone_args)
        load_weights(network, folder)
    return module.for_export(network, run.model.decoder, (shape.width, shape.height))


def _calibrated(
    engine: NetworkEngine, spec: ModelSpec, photos: Sequence[Photo]
) -> tuple[ModelSpec, dict[str, ValidationScore]]:
    if not any(photo.boxes for photo in photos):
        return spec, {}
    answers = answer_photos(Detector(engine, spec), photos, "validating")
    validation, every_class = {}, []
    for region, members in by_region(answers).items():
        truth, said = [a.true_boxes or () for a in members], [a.boxes for a in members]
        if matches := list(match_boxes(truth, said).values()):
            map50, map50_95 = (mean_ap(matches, n, np.ones((1, len(members))))[0] for n in (1, 10))
            validation[region] = ValidationScore(
                len(members), map50=float(map50), map50_95=float(map50_95)
            )
            every_class += matches
    shape, qualities = spec.preprocessing, []
    for photo in sorted(photos, key=lambda photo: photo.id)[:_QUALITY_PHOTOS]:
        picture = open_photo(photo, shape.short_side)
        seen = sample_of(shape.apply(picture), shape.placement(picture.size))
        qualities.append(measure_quality(seen))
    trust = Trust(
        min_confidence=best_f1_score(every_class) or USUAL_MIN_SCORE,
        min_quality=least_quality(qualities),
    )
    return replace(spec, trust=trust), validation
