"""Parquet tables. Photos that lie inside one are copied to the cache."""

import hashlib
import json
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leafedge._support.errors import InputError, first_line
from leafedge._support.machine import cache_dir
from leafedge._support.optional import require
from leafedge._support.progress import track
from leafedge.data.files.tree import Tree
from leafedge.formats.files import write_atomically

_BATCH = 32  # rows, each of which may hold a photo


def read_parquet(tree: Tree, name: str) -> tuple[list[dict[str, Any]], Any]:
    """The rows, and Hugging Face's description of the columns if there is one."""
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    path = tree.root / name
    try:
        with path.open("rb") as stream:
            file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            rows = track(_rows(file), f"reading {path.name}", file.metadata.num_rows)
            return [_with_photos_named(tree, name, *each) for each in enumerate(rows)], described
    except (arrow.ArrowException, ValueError) as error:
        raise InputError(
            f"{path} is not a complete Parquet file ({first_line(error)}). Download it again, or "
            "run `git lfs pull` if it comes from a git repository."
        ) from error


def _rows(file: Any) -> Iterator[dict[str, Any]]:
    for batch in file.iter_batches(_BATCH, use_threads=False):
        yield from batch.to_pylist()


def _with_photos_named(tree: Tree, table: str, at: int, row: dict[str, Any]) -> dict[str, Any]:
    for column, value in row.items():
        cell = {"bytes": value, "path": None} if isinstance(value, bytes) else value
        if not isinstance(cell, dict) or cell.keys() != {"bytes", "path"}:
            continue
        if not cell["bytes"]:
            row[column] = cell["path"]
            continue
        digest = hashlib.sha256(cell["bytes"] + f"{table} {at} {column}".encode(errors="replace"))
        copy = _cached(cell["bytes"], digest.hexdigest()[:32])
        # Its own name may tell of bursts and augmented copies. A row's number would only seem to.
        file = posixpath.basename((cell["path"] or copy.name).replace("\\", "/"))
        name = f"{table}/{file}"
        row[column] = name if name not in tree.embedded else f"{table}/{column} {at}/{file}"
        tree.embedded[row[column]] = copy
    return row


def _cached(photo: bytes, name: str) -> Path:
    path = cache_dir("parquet") / name[:2] / name
    if not path.is_file() or path.stat().st_size != len(photo):
        write_atomically(path, photo)
    return path
