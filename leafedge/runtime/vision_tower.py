"""Downloads only the vision tower of a SigLIP, most of whose file is a text model.

A safetensors file is the length of its header, the header, and then the tensors' bytes. The
tower's tensors lie together, so one range of bytes under a new header is a valid file.
"""

import json
from pathlib import Path
from typing import Any

from leafedge._support.errors import os_errors_as_input_errors
from leafedge._support.optional import require
from leafedge._support.progress import track
from leafedge.formats.files import has_checksum

_PREFIX = "vision_model."
_LENGTH_BYTES, _CHUNK_BYTES = 8, 32 << 20


class NoRangesError(Exception):
    """The server cannot be asked for a part of the file, as with some mirrors of the hub."""


def download_tower(remote: str, path: Path, sha256: str) -> None:
    """`remote` is REPOSITORY@REVISION/FILE. A download that was cut short is resumed."""
    partial = path.with_suffix(".partial")
    with require("filelock", "onnx").FileLock(path.with_suffix(".lock")):
        if has_checksum(path, sha256):  # another command has downloaded it meanwhile
            return
        for _ in range(2 if partial.exists() else 1):  # what was left may be damaged
            with os_errors_as_input_errors():
                _complete(remote, partial)
            if has_checksum(partial, sha256):
                partial.replace(path)
                return
            partial.unlink()
    raise OSError("the download's checksum is wrong")


def _complete(remote: str, partial: Path) -> None:
    hub = require("huggingface_hub", "onnx")
    try:
        source = hub.HfFileSystem().open(remote, cache_type="none")
        length = int.from_bytes(_read(source, 0, _LENGTH_BYTES), "little")
        tensors = json.loads(_read(source, _LENGTH_BYTES, length))
    except Exception as error:  # the hub client raises many kinds
        raise NoRangesError from error
    header, first, last = _tower_of(tensors)
    start, end = _LENGTH_BYTES + length + first, _LENGTH_BYTES + length + last
    with source, partial.open("ab") as file:
        file.write(header[file.tell() :])
        offsets = range(start + file.tell() - len(header), end, _CHUNK_BYTES)
        for offset in track(offsets, "downloading", unit="part"):
            file.write(_read(source, offset, min(_CHUNK_BYTES, end - offset)))


def _tower_of(tensors: dict[str, Any]) -> tuple[bytes, int, int]:
    """The tower's own header, and the range of its bytes among those of all tensors."""
    tower = {name: entry for name, entry in tensors.items() if name.startswith(_PREFIX)}
    offsets = [offset for entry in tower.values() for offset in entry["data_offsets"]]
    first, last = min(offsets), max(offsets)
    for entry in tower.values():
        entry["data_offsets"] = [offset - first for offset in entry["data_offsets"]]
    header = json.dumps(tower).encode()
    header += b" " * (-len(header) % 8)  # aligns the tensors
    return len(header).to_bytes(_LENGTH_BYTES, "little") + header, first, last


def _read(source: Any, offset: int, length: int) -> bytes:
    source.seek(offset)
    if len(data := source.read(length)) != length:
        raise OSError(f"the server sent {len(data)} bytes instead of {length}")
    return data
