"""Versioned JSON documents, read into and written from dataclasses."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from leafedge._support.errors import InputError
from leafedge.formats.files import write_atomically
from leafedge.imaging.boxes import Box

T = TypeVar("T")


@dataclass(frozen=True)
class DocumentFormat(Generic[T]):
    kind: str
    version: int
    schema: type[T]
    # What this release can meet in `requires`, each with a test of whether a value needs it.
    features: Mapping[str, Callable[[T], bool]] = field(default_factory=dict)
    # Names anything else in a parsed document that only a later release can follow.
    unsupported: Callable[[Any], Iterable[str]] = lambda document: ()
    # Changes a parsed document of an earlier release into today's.
    upgrade: Callable[[Any], None] = lambda document: None

    def dumps(self, value: T) -> bytes:
        header = {
            "format": f"leafedge.{self.kind}",
            "format_version": self.version,
            "requires": [name for name, is_needed in self.features.items() if is_needed(value)],
        }
        text = json.dumps(header | vars(value), default=_plain, indent=1, allow_nan=False)
        return text.encode() + b"\n"

    def loads(self, data: bytes, origin: object) -> T:
        try:
            document = json.loads(data)
            self._check_header(document, origin)
            self.upgrade(document)
            # Paths are the only stored type that msgspec does not know.
            return msgspec.convert(document, self.schema, dec_hook=lambda _, text: Path(text))
        except (ValueError, TypeError, KeyError, AttributeError, msgspec.ValidationError) as error:
            raise InputError(
                f"{origin} is damaged ({error}). Copy it again, or recreate it."
            ) from error

    def write(self, value: T, path: Path) -> None:
        write_atomically(path, self.dumps(value))

    def read(self, path: Path) -> T:
        try:
            return self.loads(path.read_bytes(), path)
        except OSError as error:
            raise InputError(f"cannot read the {self.kind} {path}: {error.strerror}") from error

    def is_format_of(self, path: Path) -> bool:
        """Whether the file starts as a document of this kind does."""
        try:
            with path.open("rb") as file:
                return f'"leafedge.{self.kind}"'.encode() in file.read(200)
        except OSError:
            return False

    def _check_header(self, document: Any, origin: object) -> None:
        if not isinstance(document, dict) or document.get("format") != f"leafedge.{self.kind}":
            raise InputError(f"{origin} is not a leafedge {self.kind}")
        version = document.get("format_version")
        if not isinstance(version, int):
            raise ValueError("it has no format_version")
        if version > self.version:
            raise InputError(
                f"{origin} has {self.kind} format version {version}, but this version of leafedge "
                f"reads only up to version {self.version}. Upgrade leafedge."
            )
        unknown = [name for name in document.get("requires", []) if name not in self.features]
        if missing := ", ".join(unknown or self.unsupported(document)):
            raise too_new(origin, missing)


def too_new(origin: object, missing: str) -> InputError:
    return InputError(
        f"{origin} requires {missing}, which this version of leafedge does not support. "
        "Upgrade leafedge."
    )


def digest(*parts: object) -> str:
    """SHA-256 of the parts as canonical JSON, for cache keys and names that follow from content."""
    return hashlib.sha256(json.dumps(parts, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> object:
    """What JSON holds in place of a path or a dataclass."""
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, Box):  # there are many, so keys at their default are left out
        defaults = {each.name: each.default for each in fields(Box)}
        return {name: each for name, each in vars(value).items() if each != defaults[name]}
    return {
        each.name: getattr(value, each.name)
        for each in fields(value)
        if not (each.metadata.get("omit_default") and getattr(value, each.name) == each.default)
    }


def timestamp() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")
