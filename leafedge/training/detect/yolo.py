"""YOLO through Ultralytics. It is AGPL, so this is the one module that imports it."""

import logging
import os
import re
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from leafedge._support.errors import InputError, first_line
from leafedge._support.machine import cache_dir, usable_cores
from leafedge._support.optional import require
from leafedge.training.detect.dataset import DATA_FILE
from leafedge.training.detect.job import Job, Learned, other_task
from leafedge.training.pickles import untrusted
from leafedge.training.settings import PRETRAINED, RANDOM

log = logging.getLogger(__name__)

LICENCE = "AGPL-3.0, or Ultralytics' paid licence; its makers hold that this covers trained weights"
_INTEGRATIONS = ("clearml", "comet", "dvc", "mlflow", "raytune", "tensorboard", "wandb")
_OTHER_TASKS = {
    "Segment": "segmentation",
    "OBB": "rotated-box",
    "Pose": "pose",
    "Classify": "classification",
    "RTDETR": "RT-DETR",
}


def _import_offline() -> Any:
    """Ultralytics with its reporting off, and without its changes to the rest of the process."""
    home = cache_dir("ultralytics")
    os.environ.update(YOLO_CONFIG_DIR=str(home), YOLO_VERBOSE="false", ULTRALYTICS_SAFE_LOAD="1")
    os.environ.pop("ULTRALYTICS_API_KEY", None)
    open_image, save, threads = Image.open, torch.save, os.environ.get("OMP_NUM_THREADS")
    library = require("ultralytics", "yolo")
    Image.open, torch.save = open_image, save
    if threads is None:
        os.environ.pop("OMP_NUM_THREADS", None)
    library.settings.update(dict.fromkeys(("sync", *_INTEGRATIONS), False))
    return library


ultralytics = _import_offline()
_tasks = require("ultralytics.nn.tasks", "yolo")


def train(job: Job) -> Learned:
    recipe, threads = job.recipe, torch.get_num_threads()
    last, best = (job.work / "yolo" / "weights" / name for name in ("last.pt", "best.pt"))
    config = ultralytics.utils.USER_CONFIG_DIR
    config.mkdir(parents=True, exist_ok=True)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # fetched if missing, and only used in plots
        (config / font).touch()
    settings = {
        "model": f"{recipe.model}.yaml",
        "data": str(job.data / DATA_FILE),
        "project": str(job.work),
        "name": "yolo",
        "exist_ok": True,
        "imgsz": recipe.size,
        "epochs": recipe.epochs,
        "batch": recipe.batch_size,
        "nbs": recipe.batch_size * recipe.accumulation,
        "patience": recipe.patience,
        "workers": min(recipe.workers, usable_cores()),
        "seed": job.seed,
        "nms": None if recipe.nms else False,
        "device": str(job.device),
        "amp": _mixed_precision(job.device),
        "plots": False,
    } | recipe.train_args
    resumable = _can_resume(last)
    try:
        trainer = require("ultralytics.models.yolo.detect", "yolo").DetectionTrainer(
            overrides=settings | ({"resume": str(last)} if resumable else {})
        )
    except (SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"Ultralytics rejected a setting: {first_line(error)}") from error
    trainer.args.amp = settings["amp"]  # on resuming, it would keep the other machine's
    if not resumable and (start := _starting_weights(job)):
        trainer.model = trainer.get_model(start.yaml, start, verbose=False)
    torch.set_num_threads(threads)  # it keeps a core back for loading, and then loads in-process
    trainer.add_callback(
        "on_train_epoch_start",
        lambda _: job.start_epoch(trainer.epoch + 1, len(trainer.train_loader)),
    )
    trainer.add_callback("on_train_batch_end", lambda _: job.finish_batch())
    trainer.add_callback("on_model_save", lambda trainer: _report_epoch(trainer, job))
    trainer.final_eval = lambda: None  # leafedge's own evaluator follows
    if not resumable or len(job.history) < recipe.epochs:
        trainer.train()
    return read_checkpoint(best, trust=False)


def read_checkpoint(path: Path, trust: bool) -> Learned:
    network, arguments = _load(path, trust)
    head = network.model[-1]
    nms_free = head.cv2 is None or (arguments.get("nms") is False and hasattr(head, "one2one_cv2"))
    return Learned(
        family="yolo",
        name=name_of(network),
        network=network,
        arguments={key: value for key, value in network.yaml.items() if key != "yaml_file"},
        class_names=tuple(str(network.names[index]) for index in range(head.nc)),
        size=_size_of(arguments) or (640, 640),
        size_step=int(max(head.stride)),
        decoder="yolo_top_k" if nms_free else "yolo_nms",
        is_size_stated=bool(_size_of(arguments)),
    )


def read_classifier(
    path: Path, trust: bool, size: tuple[int, int] | None = None
) -> tuple[Any, Any]:
    """The network, and the transform that Ultralytics predicts with. None if it states no size."""
    network, arguments = _load(path, trust, ("Classify",))
    own, trained_at = getattr(network, "transforms", None), _size_of(arguments)
    if own is None or size not in (None, trained_at):
        size = size or trained_at
        own = size and require("ultralytics.data.augment", "yolo").classify_transforms(size[::-1])
    return network.eval(), own


def _size_of(arguments: dict[str, Any]) -> tuple[int, int] | None:
    size = arguments.get("imgsz")
    return size and ((size, size) if isinstance(size, int) else (size[-1], size[0]))


def build(arguments: dict[str, Any]) -> nn.Module:
    return _tasks.DetectionModel(deepcopy(arguments), verbose=False)


def for_export(network: Any, decoder: str, size: tuple[int, int]) -> nn.Module:
    network = deepcopy(network).float().eval()
    if getattr(network.model[-1], "one2one_cv2", None) is not None:
        network.model[-1].end2end = decoder == "yolo_top_k"
    return YoloNetwork(network.fuse(verbose=False), decoder == "yolo_top_k", size).eval()


def _load(
    path: Path, trust: bool, heads: tuple[str, ...] = ("Detect", "v10Detect")
) -> tuple[Any, dict[str, Any]]:
    try:
        checkpoint, _ = _tasks.torch_safe_load(str(path.resolve()), safe_only=not trust)
        network = (checkpoint.get("ema") or checkpoint["model"]).float()
        head = type(network.model[-1]).__name__
    except Exception as error:  # unpickling raises many kinds
        if "outside the supported" in str(error):
            raise untrusted(path) from error
        raise InputError(f"{path} is not a YOLO checkpoint that Ultralytics can read") from error
    if head not in heads:
        kind = next((task for name, task in _OTHER_TASKS.items() if name in head), head)
        raise other_task(path, kind)
    for module in network.modules():
        if isinstance(module, nn.Upsample):  # older checkpoints lack the attribute
            module.recompute_scale_factor = None
    return network, checkpoint.get("train_args") or {}


def _starting_weights(job: Job) -> Any:
    model, weights = job.recipe.model, job.recipe.weights
    if weights == RANDOM:
        return None
    path = _download(model) if weights == PRETRAINED else Path(weights)
    network, _ = _load(path, job.trust_checkpoint)
    if (found := name_of(network)) != model and re.fullmatch(r"yolov?\d+[nsmlx]", found):
        raise InputError(f"{path} holds {found}, not {model}. Name its model with --model.")
    return network


def _download(model: str) -> Path:
    path = cache_dir("ultralytics") / f"{model}.pt"
    advice = (
        f"could not get pretrained weights for {model}. Check the network, or give "
        "--weights FILE. --weights none starts from random weights."
    )
    try:
        require("ultralytics.utils.downloads", "yolo").attempt_download_asset(path)
    except Exception as error:  # its downloader raises many kinds
        raise InputError(advice) from error
    if not path.is_file():
        raise InputError(advice)
    return path


def name_of(network: Any) -> str:
    name = Path(network.yaml.get("yaml_file", "yolo")).stem
    return name + (network.yaml.get("scale", "") if name[-1].isdigit() else "")


def _can_resume(last: Path) -> bool:
    if not last.exists():
        return False
    try:
        _load(last, trust=False)
    except InputError:
        log.warning(f"{last} is damaged, so training starts over")
        return False
    log.info("resuming from the last finished epoch")
    return True


def _mixed_precision(device: torch.device) -> str | bool:
    """Ultralytics downloads a model to check FP16 with, and does not for BF16."""
    has_bf16 = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return "bf16" if has_bf16 else False


def _report_epoch(trainer: Any, job: Job) -> None:
    scores = (float(trainer.metrics[f"metrics/{name}(B)"]) for name in ("mAP50", "mAP50-95"))
    job.finish_epoch(trainer.epoch + 1, float(sum(trainer.tloss.values())), *scores)


class YoloNetwork(nn.Module):
    """A YOLO as it is exported: uint8 pixels in, boxes and logits out as separate tensors."""

    def __init__(self, yolo: Any, nms_free: bool, size: tuple[int, int]) -> None:
        super().__init__()
        detect = yolo.model[-1]
        towers = (detect.one2one_cv2, detect.one2one_cv3) if nms_free else (detect.cv2, detect.cv3)
        yolo.model[-1] = _Towers(detect, *towers)
        self.body = yolo
        self.head = BoxHead(*towers, [int(stride) for stride in detect.stride], size)
        first = next(each for each in towers[0][0].modules() if isinstance(each, nn.Conv2d))
        self.feature_width = first.in_channels
        self.familiarity: nn.Module | None = None

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        # Cast before the permute: TensorRT cannot transpose uint8.
        finest, *towers = self.body(image.float().permute(0, 3, 1, 2) * (1 / 255))
        outputs = self.head(*towers)
        return outputs | (self.familiarity(finest) if self.familiarity else {})


class _Towers(nn.Module):
    """Takes the place of Ultralytics' head, and stops before each tower's last convolution."""

    def __init__(self, detect: Any, box_towers: Any, class_towers: Any) -> None:
        super().__init__()
        self.f, self.i = detect.f, detect.i  # where its inputs come from, and its own index
        self.box_towers = nn.ModuleList(tower[:-1] for tower in box_towers)
        self.class_towers = nn.ModuleList(tower[:-1] for tower in class_towers)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        return levels[0], _each(self.box_towers, levels), _each(self.class_towers, levels)


class BoxHead(nn.Module):
    """The last convolutions and the boxes' arithmetic. Quantisation leaves a head in float."""

    centres: Tensor
    scales: Tensor
    bins: Tensor

    def __init__(
        self, box_towers: Any, class_towers: Any, strides: list[int], size: tuple[int, int]
    ) -> None:
        super().__init__()
        self.sides = nn.ModuleList(tower[-1] for tower in box_towers)
        self.classes = nn.ModuleList(tower[-1] for tower in class_towers)
        centres, scales = [], []
        for stride in strides:
            columns, rows = (torch.arange(side // stride) + 0.5 for side in size)
            centres.append(torch.cartesian_prod(rows, columns).flip(1))
            scales.append((stride / torch.tensor(size)).repeat(len(centres[-1]), 2))
        self.register_buffer("centres", torch.cat(centres).T[None].contiguous())
        self.register_buffer("scales", torch.cat(scales).T[None].contiguous())
        self.register_buffer("bins", torch.arange(box_towers[0][-1].out_channels // 4).float())

    def forward(self, for_boxes: list[Tensor], for_classes: list[Tensor]) -> dict[str, Tensor]:
        sides, logits = (
            torch.cat([level.flatten(2) for level in _each(layers, features)], 2)
            for layers, features in ((self.sides, for_boxes), (self.classes, for_classes))
        )
        if (bins := self.bins.numel()) > 1:  # each side's distance is a distribution over bins
            chances = sides.view(1, 4, bins, -1).softmax(2)
            sides = (chances * self.bins.view(1, 1, -1, 1)).sum(2)
        before, after = sides[:, :2], sides[:, 2:]
        boxes = torch.cat([self.centres + (after - before) * 0.5, before + after], 1) * self.scales
        return {"boxes": boxes.transpose(1, 2), "logits": logits.transpose(1, 2)}


def _each(modules: nn.ModuleList, levels: list[Tensor]) -> list[Tensor]:
    return [module(level) for module, level in zip(modules, levels, strict=True)]
