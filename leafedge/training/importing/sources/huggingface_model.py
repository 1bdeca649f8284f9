"""A Hugging Face image classifier's folder. Code that comes with a model is never run."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import metadata_load
from torch import nn

from leafedge._support.errors import InputError, first_line
from leafedge._support.optional import require
from leafedge.data.files.class_names import names_in_metadata
from leafedge.training.importing.inputs import Stated, observe, settle
from leafedge.training.importing.locate import (
    CARD_FILE,
    PROCESSOR_FILE,
    WEIGHTS_FILES,
    read_config,
)
from leafedge.training.importing.network import Foreign
from leafedge.training.importing.options import ImportOptions
from leafedge.training.importing.sources.last_layer import Body, split
from leafedge.training.pickles import open_pickle

transformers = require("transformers", "huggingface")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def read(model: str, path: Path, options: ImportOptions, folder: Path) -> Foreign:
    config = read_config(path)
    if config.get("problem_type") in ("multi_label_classification", "regression"):
        raise InputError(
            f"{model} was trained for {config['problem_type']}, and leafedge takes only "
            "classifiers that choose one class"
        )
    safe, pickled = (path / name for name in WEIGHTS_FILES)
    if pickled.is_file() and not safe.is_file():
        open_pickle(pickled, options.trust_checkpoint)  # for its message
    network = _load(model, path, options.trust_checkpoint)
    feed = settle(model, stated_in(path), options)
    network.save_pretrained(folder)
    body, layer = split(model, network, feed)
    name, stored = config["model_type"], {"last_layer": body.last_layer}
    return Foreign(name, names_in_metadata(config), feed, _licence(path), body, layer, stored)


def open_body(folder: Path, arguments: dict[str, Any], trust: bool) -> nn.Module:
    return Body(_load(str(folder), folder, trust=False), arguments["last_layer"])


def stated_in(folder: Path) -> Stated:
    if not (folder / PROCESSOR_FILE).is_file():
        return Stated()
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        return observe(lambda image: processor(image, return_tensors="pt")["pixel_values"][0])
    except Exception as error:  # it raises many kinds
        raise InputError(
            f"{folder / PROCESSOR_FILE} cannot be applied ({first_line(error)}). Move it out of "
            "the folder, and give --size, --mean and --std."
        ) from error


def _load(model: str, folder: Path, trust: bool) -> Any:
    try:
        network, report = transformers.AutoModelForImageClassification.from_pretrained(
            folder,
            attn_implementation="eager",  # which every converter can trace
            output_loading_info=True,
            trust_remote_code=False,
            weights_only=not trust,
        )
    except Exception as error:  # it raises many kinds
        raise InputError(
            f"{model} does not load as a Hugging Face image classifier: {first_line(error)}"
        ) from error
    # It fills whatever is missing with random numbers.
    if missing := sorted(key for key in report["missing_keys"] if "num_batches" not in key):
        raise InputError(
            f"{model} is not a trained image classifier: its weights lack {missing[0]}. "
            "Fine-tune it first, or use `leafedge train`."
        )
    return network


def _licence(folder: Path) -> str | None:
    with suppress(Exception):  # a card is optional, and written by hand
        return str((metadata_load(folder / CARD_FILE) or {})["license"])
    return None
