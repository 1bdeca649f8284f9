"""Published backbones: their short names, their pinned weights, and those weights in timm's names.

It needs no torch, because a device fills a starter model's graph from the same files.
"""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from leafedge._support.optional import require
from leafedge.formats.files import has_checksum

log = logging.getLogger(__name__)

Weights = dict[str, np.ndarray]
_FILE = "model.safetensors"


@dataclass(frozen=True)
class Backbone:
    short_name: str
    timm_name: str
    repository: str  # on huggingface.co
    revision: str
    megabytes: int  # to download
    size: int  # of the input, in pixels, unless a recipe or the user sets another
    args: dict[str, Any] = field(default_factory=dict)  # where timm's model differs from it
    tower_sha256: str | None = None  # where only the vision tower is downloaded


DINOV2_S = Backbone(
    "dinov2-s",
    "vit_small_patch14_dinov2",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    88,
    size=224,  # timm's 518 px have five times as many patches
)
MOBILENETV3 = Backbone(
    "mobilenetv3",
    "mobilenetv3_large_100",
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    22,
    size=224,
)
TORCHVISION_RESNET18 = Backbone(
    "resnet18-tv",
    "resnet18.tv_in1k",
    "timm/resnet18.tv_in1k",
    "bbd144b3e5565108aad885f145491d11bc6ce807",
    47,
    size=224,
)
BACKBONES = (
    DINOV2_S,
    MOBILENETV3,
    Backbone(
        "dinov2-b",
        "vit_base_patch14_dinov2",
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        346,
        size=224,
    ),
    Backbone(
        "siglip-b",
        "vit_base_patch16_siglip_224.webli",
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        372,
        size=224,
        args={"act_layer": "gelu_tanh"},
        tower_sha256="c8fab9e7f05dc2d1c48f3a6512e4d579d7ec8e92171908fcef02afabe7e86ab0",
    ),
    Backbone(
        "siglip2-l",
        "vit_large_patch16_siglip_256.v2_webli",
        "google/siglip2-large-patch16-256",
        "787800c8990e6f058423089178e718139608408c",
        1264,
        size=256,
        args={"act_layer": "gelu_tanh"},
        tower_sha256="ede37bac12f7cb71ee8f65a577ef9661a909dc11f2f0a37928b824d13c33acec",
    ),
    Backbone(
        "efficientnet-b0",
        "efficientnet_b0",
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        21,
        size=224,
    ),
    Backbone(
        "resnet18",
        "resnet18",
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        47,
        size=224,
    ),
    TORCHVISION_RESNET18,
    Backbone(
        "resnet50",
        "resnet50",
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        102,
        size=224,
    ),
)

_DINOV2_RENAMES = [
    (r"^embeddings\.cls_token", "cls_token"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^encoder\.layer", "blocks"),
    (r"^layernorm", "norm"),
    (r"attention\.attention\.", "attn."),
    (r"attention\.output\.dense", "attn.proj"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
]
_SIGLIP_RENAMES = [
    (r"^vision_model\.", ""),
    (r"^embeddings\.position_embedding\.weight", "pos_embed"),
    (r"^embeddings\.patch_embedding", "patch_embed.proj"),
    (r"^encoder\.layers", "blocks"),
    (r"^post_layernorm", "norm"),
    (r"^head\.probe", "attn_pool.latent"),
    (r"^head\.(attention\.)?", "attn_pool."),
    (r"self_attn", "attn"),
    (r"out_proj", "proj"),
    (r"layer_?norm", "norm"),
]


def published(name: str) -> Backbone | None:
    """By its short name or timm's."""
    return next((each for each in BACKBONES if name in (each.short_name, each.timm_name)), None)


def weights_file(backbone: Backbone, is_damaged: bool = False) -> Path:
    """Downloads it once, into the hub client's own cache. `is_damaged` distrusts that copy."""
    from leafedge.runtime.vision_tower import NoRangesError, download_tower  # not at every start

    hub = require("huggingface_hub", "onnx")
    repository, revision = backbone.repository, backbone.revision
    cached = hub.try_to_load_from_cache(repository, _FILE, revision=revision)
    if isinstance(cached, str) and not is_damaged:
        return Path(cached)
    notice = f"downloading {repository} ({backbone.megabytes} MB). This happens once."
    if checksum := backbone.tower_sha256:
        tower = hub.cached_assets_path("leafedge", repository, revision) / "vision.safetensors"
        try:
            if not has_checksum(tower, checksum):
                log.info(notice)
                download_tower(f"{repository}@{revision}/{_FILE}", tower, checksum)
            return tower
        except NoRangesError:
            notice = "could not get only the vision tower, so trying the whole, larger file"
    log.info(notice)
    whole = hub.hf_hub_download(repository, _FILE, revision=revision, force_download=is_damaged)
    return Path(whole)


def in_timm_names(weights: Weights) -> Weights:
    """Converts the DINOv2 and SigLIP of Hugging Face Transformers, and leaves others alone."""
    if "embeddings.cls_token" in weights:
        used = {name: each for name, each in weights.items() if name != "embeddings.mask_token"}
        return _with_joined_attention(_renamed(used, _DINOV2_RENAMES), "query", "key", "value")
    if "vision_model.head.probe" in weights:
        return _siglip_in_timm_names(weights)
    return weights


def _siglip_in_timm_names(weights: Weights) -> Weights:
    vision = {name: each for name, each in weights.items() if name.startswith("vision_model.")}
    vision = _with_joined_attention(_renamed(vision, _SIGLIP_RENAMES), "q_proj", "k_proj", "v_proj")
    vision["pos_embed"] = vision["pos_embed"][None]
    for kind in ("weight", "bias"):
        joined = vision.pop(f"attn_pool.in_proj_{kind}")
        query, key_and_value = np.split(joined, [len(joined) // 3])
        vision |= {f"attn_pool.q.{kind}": query, f"attn_pool.kv.{kind}": key_and_value}
    return vision


def _renamed(weights: Weights, renames: list[tuple[str, str]]) -> Weights:
    renamed = {}
    for name, values in weights.items():
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        renamed[name] = values
    return renamed


def _with_joined_attention(weights: Weights, *parts: str) -> Weights:
    """timm holds a block's query, key and value layers as one."""
    first = f".attn.{parts[0]}."
    for name in [name for name in weights if first in name]:
        layers = [weights.pop(name.replace(first, f".attn.{part}.")) for part in parts]
        weights[name.replace(first, ".attn.qkv.")] = np.concatenate(layers)
    return weights
