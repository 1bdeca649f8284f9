"""One bundle's folder on a device: a release that `deploy` wrote, or one copied by hand."""

import contextlib
import fnmatch
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leafedge.devices.receiving import PARTS
from leafedge.formats.camera_settings import SETTINGS_FILE, read_text
from leafedge.formats.files import has_checksum, write_atomically

# A release's receipt lists its files. Its name is the release's state, so a rename changes that.
INCOMING, INSTALLED, REMOVING = ".incoming.json", ".installed.json", ".removing.json"
BUNDLE_FILE, VENV = "bundle.json", ".venv"
_EDITABLE = ("README.md", "*.service", "*.sh")
_OWN = {BUNDLE_FILE, SETTINGS_FILE, VENV, PARTS, INSTALLED, ".leafedge", "tests", "wheels"}


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def state(self) -> str | None:
        """None for a folder that `deploy` did not write."""
        states = (INCOMING, INSTALLED, REMOVING)
        return next((name for name in states if (self.folder / name).exists()), None)

    @property
    def receipt(self) -> dict[str, Any]:
        return _read_json(self.folder / state) if (state := self.state) else {}

    @property
    def checksums(self) -> dict[str, str]:
        return self.receipt.get("sha256", {})

    @property
    def bundle(self) -> dict[str, Any]:
        return _read_json(self.folder / BUNDLE_FILE)

    @property
    def is_adapted_here(self) -> bool:
        """Whether it holds an adapted model of which no other machine is known to have a copy."""
        bundle = self.bundle
        was_sent = self.receipt.get("sent_run_id") == bundle.get("origin", {}).get("run_id")
        return bool(bundle.get("adaptation")) and not was_sent

    @property
    def is_intact(self) -> bool:
        checksums = self.checksums
        return bool(checksums) and all(
            has_checksum(self.folder / name, checksum)
            for name, checksum in checksums.items()
            if not _is_editable(name)
        )

    @property
    def reads_settings(self) -> bool:
        """The unit of a kit whose leafedge reads the settings file says so."""
        return any(SETTINGS_FILE.encode() in f.read_bytes() for f in self.folder.glob("*.service"))

    def describe(self) -> dict[str, Any]:
        bundle = self.bundle
        origin = bundle.get("origin", {})
        return {
            "folder": str(self.folder),
            "model": origin.get("name", "no readable bundle"),
            "run_id": origin.get("run_id", ""),
            "created": bundle.get("created", ""),
            "crops": list(bundle.get("model", {}).get("tree", ())),
            "is_adapted_here": self.is_adapted_here,
        }

    def write_receipt(self, receipt: dict[str, Any]) -> None:
        self._remove_partial_files()
        write_atomically(self.folder / INCOMING, json.dumps(receipt).encode())

    def mark(self, state: str) -> None:
        if before := self.state:
            (self.folder / before).rename(self.folder / state)

    def write_settings(self, text: str) -> None:
        """A bundle that was copied by hand is never changed."""
        if self.state == INSTALLED and text != read_text(self.folder):
            write_atomically(self.folder / SETTINGS_FILE, text.encode())

    def link_users_files(self, earlier: "Release") -> None:
        """What a user added to `earlier` stays there, and is found under the same name here."""
        own = {*_OWN, *earlier.checksums, *earlier.bundle.get("sha256", ())}
        for entry in earlier.folder.glob("*"):
            link, target = self.folder / entry.name, entry.resolve()
            is_users = entry.name not in own and not self.folder.is_relative_to(target)
            if is_users and not os.path.lexists(link):
                link.symlink_to(target)

    def remove_venv(self) -> None:
        shutil.rmtree(self.folder / VENV, ignore_errors=True)

    def remove(self, running: "Release | None") -> None:
        """Deletes what `deploy` wrote. Whatever a user added or changed stays where it is."""
        self.mark(REMOVING)
        self.remove_venv()
        self._remove_partial_files()
        (self.folder / SETTINGS_FILE).unlink(missing_ok=True)  # the running release has them
        shutil.rmtree(self.folder / PARTS, ignore_errors=True)
        for name, checksum in self.checksums.items():
            if has_checksum(self.folder / name, checksum):
                (self.folder / name).unlink()
        for entry in self.folder.iterdir():
            carried_on = running and (running.folder / entry.name).resolve()
            if entry.is_symlink() and entry.resolve() == carried_on:
                entry.unlink()
        with contextlib.suppress(OSError):
            (self.folder / "wheels").rmdir()
        (self.folder / REMOVING).unlink()
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def _remove_partial_files(self) -> None:
        """Removes the temporary files of a write that was killed."""
        for file in self.folder.glob(".*.json.*.partial"):
            file.unlink()


def _is_editable(name: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in _EDITABLE)


def _read_json(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        if isinstance(document := json.loads(path.read_bytes()), dict):
            return document
    return {}
