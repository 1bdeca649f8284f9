"""How to feed a model and read its answer. A run and its bundles carry the same description."""

from dataclasses import dataclass, field
from typing import Literal

from leafedge.imaging.preprocess import Preprocessing
from leafedge.imaging.quality import Quality


@dataclass(frozen=True)
class Trust:
    """What separates `ok` from `unsure` and `retake`, chosen on validation photos."""

    temperature: float = 1.0
    min_confidence: float = 0.0
    min_confidence_known_crop: float = 0.0
    min_familiarity: float = -1.0
    min_quality: Quality = field(default_factory=lambda: Quality(0, 0, 0))
    target_accuracy: float | None = None  # of the `ok` answers, in the worst region


@dataclass(frozen=True)
class ModelSpec:
    task: str
    labels: tuple[str, ...]  # in the order of the model's outputs
    tree: dict[str, tuple[str, ...]]  # crop to diseases, in the order of `crop_logits`
    decoder: Literal["flat", "hilead_greedy", "hilead_joint"]
    preprocessing: Preprocessing
    outputs: dict[str, tuple[int, ...]]  # name to shape
    trust: Trust = field(default_factory=Trust)


@dataclass(frozen=True)
class Origin:
    """Where a model came from."""

    run_id: str
    name: str
    backbone: str
    recipe: str
    parameters: int
    gmacs: float
    licences: dict[str, str]
    regions: tuple[str, ...]  # that it was trained on
    synthetic: bool = False  # trained on drawn leaves
    random_weights: bool = False  # the backbone was not pretrained
