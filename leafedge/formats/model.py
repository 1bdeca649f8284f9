"""How to feed a model and read its answer. A run and its bundles carry the same description."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol

from msgspec import Meta, convert

from leafedge._support.errors import InputError
from leafedge.formats.rules import Trust
from leafedge.formats.taxonomy.labels import crop_of, disease_of
from leafedge.imaging.boxes import TILE_OVERLAP
from leafedge.imaging.preprocess import IMPLEMENTED, Preprocessing
from leafedge.imaging.quality import ROUNDING_NOISE, SAMPLE_SIDE

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]
STAGES = ("decode", "preprocess", "inference", "postprocess")  # of one answer


@dataclass(frozen=True)
class Task:
    """A kind of model. Running, scoring, gating and training each have a table keyed by it."""

    noun: str
    decoders: tuple[str, ...]
    metric: str  # the figure that models are gated and ranked by
    finds_boxes: bool


CLASSIFICATION = Task("classifier", ("flat", "hilead_greedy", "hilead_joint"), "macro_f1", False)
DETECTION = Task("detector", ("yolo_nms", "yolo_top_k", "rfdetr"), "map50", True)
TASKS = {"classify": CLASSIFICATION, "patches": CLASSIFICATION, "detect": DETECTION}


@dataclass(frozen=True)
class Smoothing:
    """How recent frames vote on a live answer."""

    window_seconds: Amount = 1.0  # or `window_frames`, whichever is longer
    window_frames: Annotated[int, Meta(ge=1, le=128)] = 5
    votes_to_win: Count = 3
    share_to_win: Share = 0.6
    share_to_stay: Share = 0.4
    same_box_iou: Share = 0.3
    unrelated_after_seconds: Amount = 2.0  # frames so far apart need not show the same leaf


@dataclass(frozen=True)
class LeafSettings:
    """Which found leaves are judged, and how they are cut. The last two are the finder's."""

    smallest_side: Count = 64  # pixels; docs/leaves.md has the measurement
    margin: Share = 0.1  # of a box's side, all round, since a found box may clip its leaf
    # A JPEG is decoded at a reduced size as long as each leaf keeps this share of the classifier's
    # input. The first try suits leaves down to `usual_side` pixels of the finder's input.
    enough_detail: Annotated[float, Meta(gt=0, le=1)] = 0.5
    usual_side: Count = 32
    faint_below: Share = 0.3
    clear_from: Share = 0.5


@dataclass(frozen=True)
class Postprocessing:
    """The constants from outputs to an answer. The defaults are for bundles that store none."""

    iou: Share = 0.7
    max_boxes: Count = 300  # per pass
    max_candidates: Count = 30_000  # that enter NMS
    tile_overlap: Annotated[float, Meta(ge=0, le=0.9)] = TILE_OVERLAP
    tile_merge_iou: Share = 0.5
    tile_edge_margin: Share = 0.01  # of a tile's side
    quality_rounding_noise: Amount = ROUNDING_NOISE
    quality_sample_side: Annotated[int, Meta(ge=3)] = SAMPLE_SIDE
    smoothing: Smoothing = Smoothing()
    leaves: LeafSettings = LeafSettings()


@dataclass(frozen=True)
class ModelSpec:
    task: str
    labels: tuple[str, ...]  # in the order of the model's outputs
    tree: dict[str, tuple[str, ...]]  # crop to diseases, in the order of `crop_logits`
    decoder: Literal["flat", "hilead_greedy", "hilead_joint", "yolo_nms", "yolo_top_k", "rfdetr"]
    preprocessing: Preprocessing
    outputs: dict[str, tuple[int, ...]]  # name to shape
    trust: Trust = field(default_factory=Trust)
    tile: int | None = None  # the side, in a photo's pixels, of the tiles that it was trained on
    postprocessing: Postprocessing = Postprocessing()

    @property
    def kind(self) -> Task:
        return TASKS[self.task]

    def known_crop(self, name: str) -> str:
        return known_crop(name, self.tree)


def known_crop(name: str, crops: Collection[str]) -> str:
    """A model's name for the crop that a user calls `name`."""
    if name in crops:
        return name
    from leafedge.formats.taxonomy.resolve import canonical_crop

    if (crop := canonical_crop(name)) not in crops:
        raise InputError(f"the model does not know {name}. Its crops are: {', '.join(crops)}")
    return crop


class HasModel(Protocol):
    @property
    def model(self) -> ModelSpec: ...


# The names that a run or a bundle lists in `requires`, and when. Add one for anything that an
# older reader would get wrong, here and, once the app follows it, in bundle.js.
FEATURES: dict[str, Callable[[HasModel], bool]] = {
    "postprocessing": lambda stored: stored.model.postprocessing != Postprocessing(),
    "rules": lambda stored: bool(stored.model.trust.rules),
    "crop_thresholds": lambda stored: False,  # only read: it is upgraded to "rules"
    "imported_resizing": lambda stored: (
        stored.model.preprocessing.mode == "stretch_crop"
        or stored.model.preprocessing.rounding == "floor_size_floor_offset"
    ),
    "optional_familiarity": lambda stored: (
        stored.model.kind is CLASSIFICATION and "familiarity" not in stored.model.outputs
    ),
}


def unsupported_in_model(document: Any) -> Iterator[str]:
    """Looks at the parsed JSON, because a later release's model need not fit `ModelSpec`."""
    model = convert(document.get("model", {}), dict)
    task, decoder = model.get("task"), model.get("decoder")
    if task and task not in TASKS:
        yield f"the task {task}"
    elif task and decoder and decoder not in TASKS[task].decoders:
        yield f"the decoder {decoder}"
    resize = vars(Preprocessing(0, 0, 0)) | model.get("preprocessing", {})
    if resize["mode"] not in IMPLEMENTED:
        yield f"the preprocessing mode {resize['mode']}"
    for key, values in IMPLEMENTED.get(resize["mode"], {}).items():
        if resize[key] not in values:
            yield f"{resize['mode']} with {key} {resize[key]}"


def tree_of(labels: Sequence[str]) -> dict[str, tuple[str, ...]]:
    tree: dict[str, tuple[str, ...]] = {}
    for label in labels:
        tree[crop_of(label)] = (*tree.get(crop_of(label), ()), disease_of(label))
    return tree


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
    imported: bool = False  # trained elsewhere, on photos that are unknown

    @property
    def title(self) -> str:
        """The name, with what a reader of its figures must know."""
        cautions = {
            "synthetic leaves": self.synthetic,
            "from random weights": self.random_weights,
            "its training photos are unknown": self.imported,
        }
        return " ".join([self.name, *(f"[{text}]" for text, holds in cautions.items() if holds)])
