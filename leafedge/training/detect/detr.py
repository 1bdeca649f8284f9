"""RF-DETR through the rfdetr package."""

import argparse
import contextlib
import io
import logging
import math
import os
import re
import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from leafedge._support.errors import InputError, first_line
from leafedge._support.machine import cache_dir, usable_cores
from leafedge._support.optional import require
from leafedge.training.detect.job import Job, Learned, other_task
from leafedge.training.detect.recipes import DINOV2, RF_DETR
from leafedge.training.pickles import open_pickle
from leafedge.training.settings import PRETRAINED, RANDOM

log = logging.getLogger(__name__)

LICENCE = "Apache-2.0"
_NOISY = ("rf-detr", "pytorch_lightning", "lightning_fabric", "transformers", "torch.utils._pytree")
_DINOV2_SHAPE = {"patch_size": 14, "positional_encoding_size": 37}
_NOT_STORED = ("pretrain_weights", "device", "model_name")
_GRID = "positional_encoding_size"
_LEGACY_SETTINGS = ("resolution", "patch_size", "num_windows", "num_queries", "group_detr")
_LIGHTNING_KEYS = {"model_name", "model_config", "rfdetr_version", "pytorch-lightning_version"}


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    """Keeps its tables off stdout, and restores Pillow's limit and torch's precision."""
    max_pixels, precision = Image.MAX_IMAGE_PIXELS, torch.get_float32_matmul_precision()
    for name in _NOISY:
        logging.getLogger(name).setLevel(logging.ERROR)
    with (
        warnings.catch_warnings(),
        Path(os.devnull).open("w") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        warnings.simplefilter("ignore")
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = max_pixels
            torch.set_float32_matmul_precision(precision)


with _contained():
    rfdetr = require("rfdetr", "rfdetr")
    require("rfdetr.datasets", "rfdetr")  # or it would change that limit when first used
    require("transformers.utils.logging", "rfdetr").disable_progress_bar()


@_contained()
def train(job: Job) -> Learned:
    training = require("rfdetr.training", "rfdetr")
    recipe, folder = job.recipe, job.work / "rfdetr"
    last = folder / "last.ckpt"
    on_gpu = job.device.type == "cuda"
    settings = {
        "dataset_dir": str(job.data),
        "output_dir": str(folder),
        "epochs": recipe.epochs,
        "batch_size": recipe.batch_size,
        "grad_accum_steps": recipe.accumulation,
        "lr": recipe.lr,
        "use_ema": recipe.ema,
        "eval_base_model": True,  # the best of the plain and the averaged weights is kept
        "early_stopping": True,
        "early_stopping_patience": recipe.patience,
        "early_stopping_min_delta": recipe.min_improvement,
        "skip_best_epochs": min(recipe.skip_best_epochs, recipe.epochs - 1),
        "num_workers": min(recipe.workers, usable_cores() if on_gpu else usable_cores() // 4),
        "seed": job.seed,
        "checkpoint_interval": recipe.epochs + 1,  # last.ckpt is enough to resume from
        "resume": str(last) if last.exists() else None,
        "accelerator": "gpu" if on_gpu else "cpu",
        "devices": f"{job.device.index}," if on_gpu else 1,  # without the comma, it is a count
        "tensorboard": False,
    }
    try:
        model_config = _model_config(job)
        config = rfdetr.config.TrainConfig(**settings | recipe.train_args)
    except ValueError as error:
        raise InputError(f"RF-DETR rejected a setting: {' '.join(str(error).split())}") from error
    with _contained():  # importing its training stack resets the loggers
        torch.manual_seed(job.seed)
        module = _starting_module(training, model_config, config, recipe.weights)
        trainer = training.build_trainer(config, model_config, enable_model_summary=False)
        trainer.callbacks.append(_epoch_reporter(job))
        if config.resume:
            log.info("resuming from the last finished epoch")
        trainer.fit(
            module, training.RFDETRDataModule(model_config, config), ckpt_path=config.resume
        )
    network = build(arguments := _stored(model_config))
    best = folder / "checkpoint_best_total.pth"
    if best.exists():
        network.load_state_dict(_open(best, trust=False)["model"])
    else:  # no epoch scored above zero
        network.load_state_dict(module.model.state_dict())
    return _learned(RF_DETR, network, arguments, job.labels)


@_contained()
def read_checkpoint(path: Path, trust: bool) -> Learned:
    checkpoint = _open(path, trust)
    keys = " ".join(checkpoint.get("model", {}))
    for part, kind in (("segmentation_head", "segmentation"), ("keypoint_embed", "keypoint")):
        if part in keys:
            raise other_task(path, kind)
    settings = {} if checkpoint.get("model_config") else _lost_settings(checkpoint)
    try:
        loaded = rfdetr.RFDETR.from_checkpoint(
            path.resolve(), trust_checkpoint=trust, device="cpu", **settings
        )
    except (ValueError, KeyError, RuntimeError, ImportError) as error:
        raise InputError(f"RF-DETR cannot load {path}: {str(error).split('. ')[0]}") from error
    network, arguments = loaded.model.model, _stored(loaded.model_config)
    # It leaves at random whatever it does not find.
    if lost := [key for key, _ in network.named_parameters() if key not in checkpoint["model"]]:
        raise InputError(
            f"{path} does not hold a whole {type(loaded).__name__}: it lacks {lost[0]}"
        )
    is_size_stated = bool(checkpoint.get("model_config")) or "resolution" in settings
    grid, usual = arguments[_GRID], type(loaded.model_config).model_fields[_GRID].default
    if not is_size_stated and grid != usual:
        arguments["resolution"] = grid * arguments["patch_size"]
    name = type(loaded).__name__.lower().replace("rfdetr", "rfdetr-")
    return replace(
        _learned(name, network, arguments, tuple(loaded.model.class_names or ())),
        is_size_stated=is_size_stated,
        slots=network.class_embed.out_features,
        first_slot=None if _is_legacy(checkpoint) else 0,
    )


def from_slot(learned: Learned, first: int, classes: int) -> Learned:
    """With its classes in the first outputs and a spare one after them, as decoders expect."""
    network: Any = deepcopy(learned.network)
    layer, rows = network.class_embed, [*range(first, first + classes), 0 if first else -1]
    layer.weight, layer.bias = nn.Parameter(layer.weight[rows]), nn.Parameter(layer.bias[rows])
    layer.out_features = len(rows)
    return replace(learned, network=network)


def _is_legacy(checkpoint: dict[str, Any]) -> bool:
    """Up to 1.5 an output's index was the dataset's category id, which Roboflow starts at 1."""
    is_from_lightning = not _LIGHTNING_KEYS.isdisjoint(checkpoint)
    return isinstance(checkpoint.get("args"), argparse.Namespace) or not is_from_lightning


def _lost_settings(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """What the library would take from its defaults, when a checkpoint has no `model_config`."""
    weights, given = checkpoint["model"], checkpoint.get("args")
    given = vars(given) if isinstance(given, argparse.Namespace) else given or {}
    # Later releases keep only the training's settings here, where the others may be stale.
    names = _LEGACY_SETTINGS if _is_legacy(checkpoint) else ("resolution",)
    settings = {name: given[name] for name in names if given.get(name)}
    for key, value in weights.items():
        if key.endswith("embeddings.position_embeddings"):
            settings[_GRID] = math.isqrt(value.shape[1] - 1)
        elif layer := re.match(r"transformer\.decoder\.layers\.(\d+)\.", key):
            settings["dec_layers"] = max(settings.get("dec_layers", 0), int(layer[1]) + 1)
    return settings


@_contained()
def build(arguments: dict[str, Any]) -> nn.Module:
    # Naming weights keeps it from fetching DINOv2's. Nothing opens the file.
    config = rfdetr.config.ModelConfig(**arguments, pretrain_weights="unused.pth", device="cpu")
    return require("rfdetr.models", "rfdetr").build_model_from_config(config)


def for_export(network: Any, decoder: str, size: tuple[int, int]) -> nn.Module:
    network = deepcopy(network).float().cpu().eval()
    network.backbone[0].encoder.shape = size[::-1]  # fixes its position embedding
    network.export()
    return DetrNetwork(network).eval()


class DetrNetwork(nn.Module):
    """uint8 pixels in, and a box and logits for each query out."""

    mean: Tensor
    scale: Tensor

    def __init__(self, detr: Any) -> None:
        super().__init__()
        self.detr = detr
        self.feature_width = detr.backbone[0].encoder._out_feature_channels[-1]
        self.familiarity: nn.Module | None = None
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN).view(1, 3, 1, 1))
        self.register_buffer("scale", 1 / 255 / torch.tensor(IMAGENET_DEFAULT_STD).view(1, 3, 1, 1))

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        encoder, maps = self.detr.backbone[0].encoder, []
        with encoder.register_forward_hook(lambda _, __, output: maps.extend(output)):
            boxes, logits = self.detr((image.float().permute(0, 3, 1, 2) - self.mean) * self.scale)
        outputs = {"boxes": boxes, "logits": logits}
        return outputs | (self.familiarity(maps[-1]) if self.familiarity else {})


def _model_config(job: Job) -> Any:
    recipe = job.recipe
    settings: dict[str, Any] = {"resolution": recipe.size, "num_classes": len(job.labels)}
    settings["device"] = str(job.device)
    if recipe.weights in (RANDOM, DINOV2):
        settings |= {"pretrain_weights": None} | (_DINOV2_SHAPE if recipe.weights == DINOV2 else {})
    elif recipe.weights == PRETRAINED:  # it downloads a file of this name that is missing
        settings["pretrain_weights"] = str(cache_dir("rfdetr") / "rf-detr-nano.pth")
    else:
        state = _open(Path(recipe.weights), job.trust_checkpoint)
        # A plain copy of the tensors, which it can open without being told to trust anything.
        plain = io.BytesIO()  # torch's own writing to a file hides why it failed
        torch.save({"model": state["model"]}, plain)
        (job.work / "start.pth").write_bytes(plain.getvalue())
        settings["pretrain_weights"] = str(job.work / "start.pth")
        if (state.get("model_config") or {}).get("patch_size") == _DINOV2_SHAPE["patch_size"]:
            raise InputError(
                f"{recipe.weights} was trained with --weights {DINOV2}, whose backbone differs "
                f"from that of {RF_DETR}, so training cannot start from it"
            )
    return rfdetr.config.RFDETRNanoConfig(**settings | recipe.model_args)


def _starting_module(training: Any, model_config: Any, config: Any, weights: str) -> Any:
    try:
        return training.RFDETRModelModule(model_config, config)
    except Exception as error:  # downloads and state dicts raise many kinds
        cause = first_line(error)
        if weights in (PRETRAINED, DINOV2):
            raise InputError(
                f"could not get pretrained weights for {RF_DETR} ({cause}). Check the network, or "
                f"give --weights FILE. --weights {DINOV2} downloads only the backbone's weights, "
                "from the Hugging Face hub."
            ) from error
        raise InputError(f"cannot start {RF_DETR} from --weights {weights}: {cause}") from error


def _open(path: Path, trust: bool) -> dict[str, Any]:
    checkpoint = open_pickle(path, trust)
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get("model"), dict):
        raise InputError(f"{path} is neither an Ultralytics nor an RF-DETR checkpoint")
    return checkpoint


def _stored(config: Any) -> dict[str, Any]:
    return {key: v for key, v in config.model_dump(mode="json").items() if key not in _NOT_STORED}


def _learned(
    name: str, network: nn.Module, arguments: dict[str, Any], classes: tuple[str, ...]
) -> Learned:
    side, step = arguments["resolution"], arguments["patch_size"] * arguments["num_windows"]
    return Learned("rfdetr", name, network, arguments, classes, (side, side), step, "rfdetr")


def _epoch_reporter(job: Job) -> Any:
    def start(trainer: Any, module: Any) -> None:
        job.start_epoch(trainer.current_epoch + 1, trainer.num_training_batches)

    def report(trainer: Any, module: Any) -> None:
        scores = {name: float(value) for name, value in trainer.callback_metrics.items()}
        best = (
            max(scores.get(f"val/{kind}{name}", 0.0) for kind in ("", "ema_"))
            for name in ("mAP_50", "mAP_50_95")
        )
        job.finish_epoch(trainer.current_epoch + 1, scores.get("train/loss", 0.0), *best)

    callbacks = require("pytorch_lightning.callbacks", "rfdetr")
    return callbacks.LambdaCallback(
        on_train_epoch_start=start,
        on_train_batch_end=lambda *_: job.finish_batch(),
        on_train_epoch_end=report,
    )
