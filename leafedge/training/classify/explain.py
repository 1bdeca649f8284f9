"""Grad-CAM: where in a photo a run found its answer."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor
from torch.nn import functional

from leafedge._support.errors import ImageError, InputError
from leafedge.formats.files import check_output, write_atomically
from leafedge.formats.run import read_run
from leafedge.imaging.signatures import encode_signed, is_signed
from leafedge.runtime.adapted import AdaptedEngine
from leafedge.runtime.prediction import Prediction, sureness
from leafedge.runtime.tasks import predictor_for
from leafedge.training.classify.model import Classifier
from leafedge.training.engines import TorchEngine
from leafedge.training.models import resolve_model
from leafedge.training.runs import load_run

_PANEL, _CAPTION = 336, 30
_SIGNATURE = "leafedge explain"


def write_explanation(folder: Path, image: Path, out: Path) -> Prediction:
    """Writes the input, the map and their overlay, side by side."""
    check_output(
        out, "a picture that leafedge drew", lambda path: is_signed(path, _SIGNATURE), "--out"
    )
    named = resolve_model(folder)
    if read_run(named.run).origin.imported:
        raise InputError(
            f"{folder} was imported, and `explain` works only on runs that leafedge trained"
        )
    run, model = load_run(named.run)
    try:
        pixels = run.model.preprocessing.load(image)
    except ImageError as error:
        raise InputError(f"{image}: {error}") from error
    adapted = AdaptedEngine.of(TorchEngine(model), named.adapted) if named.adapted else None
    spec = named.spec if adapted else run.model
    prediction = predictor_for(adapted or TorchEngine(model), spec).predict(image)
    weights = adapted.weights_of(prediction.label) if adapted else None
    heat = grad_cam(model, pixels, spec.labels.index(prediction.label), weights)

    photo = Image.fromarray(pixels).resize((_PANEL, _PANEL), Image.Resampling.BICUBIC)
    grey = Image.fromarray((heat * 255).astype(np.uint8)).resize(
        photo.size, Image.Resampling.BICUBIC
    )
    coloured = ImageOps.colorize(grey, "#0d0887", "#f0f921", "#cc4778")
    sheet = Image.new("RGB", (3 * _PANEL, _PANEL + _CAPTION), "white")
    for column, panel in enumerate([photo, coloured, Image.blend(photo, coloured, 0.5)]):
        sheet.paste(panel, (column * _PANEL, _CAPTION))
    caption = f"{prediction.label}, {sureness(prediction.confidence)}, {prediction.status}"
    ImageDraw.Draw(sheet).text((6, 5), caption, "black", ImageFont.load_default(17))
    write_atomically(out, encode_signed(sheet, "PNG", _SIGNATURE))
    return prediction


def grad_cam(
    model: Classifier, pixels: np.ndarray, label: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """A map from 0 to 1, of the input's height and width. `weights` replace the model's head."""
    backbone = model.encoder.backbone
    activations: list[Tensor] = []
    if isinstance(backbone, VisionTransformer):
        # After the last block, the class token no longer depends on the patch tokens.
        norm = backbone.get_submodule(f"blocks.{len(backbone.blocks) - 1}.norm1")
        with norm.register_forward_hook(lambda _, __, output: activations.append(output)):
            features = model.encoder(torch.tensor(pixels[None]))
    elif model.encoder.gives_maps:
        maps = backbone(model.encoder.normalise(torch.tensor(pixels[None])))
        activations.append(maps[-1])
        features = model.encoder.pool_maps(maps)
    else:
        activations.append(
            backbone.forward_features(model.encoder.normalise(torch.tensor(pixels[None])))
        )
        features = backbone.forward_head(activations[0])
    outputs = model.head(features)
    score = outputs["logits"][0, label] if weights is None else features[0] @ torch.tensor(weights)
    if weights is None and "crop_logits" in outputs:
        score = score + outputs["crop_logits"][0, model.head.crop_index[label]]
    (gradient,) = torch.autograd.grad(score, activations[0])

    values, gradient = _as_grid(activations[0].detach(), backbone), _as_grid(gradient, backbone)
    heat = (gradient.mean((2, 3), keepdim=True) * values).sum(1, keepdim=True).relu()
    heat = functional.interpolate(heat, pixels.shape[:2], mode="bilinear")[0, 0]
    return (heat / heat.max().clamp(min=1e-12)).numpy()


def _as_grid(values: Tensor, backbone: Any) -> Tensor:
    """To (1, channels, rows, columns), from tokens or from channels last."""
    if values.ndim == 3:
        side = int(values.shape[1] ** 0.5)
        return values[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    if values.ndim != 4:
        raise InputError("this backbone has no spatial features to draw a map from")
    is_channels_last = getattr(backbone, "output_fmt", "") == "NHWC"
    return values.permute(0, 3, 1, 2) if is_channels_last else values
