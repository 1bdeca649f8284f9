"""Opens torch's pickled files without running code in them, unless the user trusts them."""

import argparse
from pathlib import Path
from typing import Any

import torch

from leafedge._support.errors import InputError
from leafedge.formats.files import start_of


def open_pickle(path: Path, trust: bool) -> Any:
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(path, "cpu", weights_only=not trust)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path} needs the Python module {error.name}. Install it, or save only the model's "
            "state_dict()."
        ) from error
    except Exception as error:  # unpickling raises many kinds
        # Text can read as a pickle too, and must not be sent to --trust-checkpoint.
        if "Unsupported global" in str(error) and start_of(path, 2).startswith((b"PK", b"\x80")):
            raise untrusted(path) from error
        raise InputError(
            f"{path} is not a checkpoint that torch can read. Check the path, or copy the file "
            "again."
        ) from error


def untrusted(path: Path) -> InputError:
    return InputError(
        f"{path} holds Python objects that could run code when it is opened. "
        "If you trust whoever made it, add --trust-checkpoint."
    )
