"""Result: one variant of a bundle, measured on one device."""

from dataclasses import dataclass, field

from leafedge.formats.documents import DocumentFormat
from leafedge.formats.manifest import Box
from leafedge.formats.model import Origin

STAGES = ("decode", "preprocess", "inference", "postprocess")


@dataclass(frozen=True)
class Estimate:
    """A share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ScoredBox:
    label: str
    score: float
    xyxy: tuple[float, float, float, float]


@dataclass(frozen=True)
class Answer:
    """What the model said of one test photo."""

    id: str
    name: str
    region: str
    group: str
    truth: str
    label: str | None  # None after an error
    confidence: float
    status: str
    # For a detector only. Its `truth` is empty, and its `label` is the best box's.
    true_boxes: tuple[Box, ...] | None = None
    boxes: tuple[ScoredBox, ...] = ()  # down to the lowest score that mAP counts


@dataclass(frozen=True)
class RegionResult:
    photos: int
    metrics: dict[str, Estimate]
    selection: str  # which of the region's photos were scored
    seen_in_training: int = 0  # left out for that reason
    unknown_classes: tuple[str, ...] = ()  # the region has them and the model does not
    synthetic: bool = False


@dataclass(frozen=True)
class Latency:
    samples_ms: dict[str, tuple[float, ...]]  # by stage, one a query
    method: str
    megapixels: float  # median of the photos timed


@dataclass(frozen=True)
class Result:
    created: str
    bundle: str
    model_sha256: str
    target: str
    task: str
    origin: Origin
    model_format: str
    precision: str
    gate: str
    model_bytes: int
    device: dict[str, str]
    engine: dict[str, str]
    latency: Latency
    regions: dict[str, RegionResult] = field(default_factory=dict)
    answers: tuple[Answer, ...] = ()
    flags: tuple[str, ...] = ()


RESULT = DocumentFormat("result", 1, Result)
