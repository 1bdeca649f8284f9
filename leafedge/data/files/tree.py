"""The files of a dataset, and the faults that are found while reading them."""

import json
import os
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from leafedge._support.errors import InputError
from leafedge.data.dataset import Note
from leafedge.data.files.masks import find_masks
from leafedge.data.files.photo_index import PhotoIndex
from leafedge.data.files.splits import SplitLists, split_of_path
from leafedge.data.files.text import read_text
from leafedge.data.options import DataOptions
from leafedge.formats.manifest import MANIFEST, MANIFEST_FILE
from leafedge.formats.review_labels import LABELS_FILE
from leafedge.formats.scouting import UNSURE_FOLDER, is_log

# The files that can be given as DATA, beside their photos.
ANNOTATIONS = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".xml", ".yaml", ".yml")
# Any other file may be a photo: scraped ones end in "?w=640", or in nothing.
_DOCUMENTS = re.compile(
    r"(\.(txt|xml|(nd|geo)?json|jsonl|csv|tsv|xlsx|parquet|ya?ml|md|rst|pdf|docx?|html|py|ipynb|sh"
    r"|cff|names|labels|data|pbtxt|cache|db|ini)|(^|/)(licen[cs]e|readme|copying))$",
    re.IGNORECASE,
)
_NOT_READ = re.compile(r"\.(zip|rar|7z|tar|gz|tgz|xls|ods|mp4|mov|avi|mkv)$", re.IGNORECASE)


class Tree:
    """Every file under `root`, by its path from there.

    With `chosen`, the other annotation files may only give the names of classes.
    """

    def __init__(self, root: Path, options: DataOptions, chosen: str | None = None) -> None:
        self.root, self.options, self.chosen = root, options, chosen
        self.names, self.skipped = _walk(root)
        self.box_faults: list[Note] = []
        self.used: set[str] = set()  # annotation files that were understood
        self.refusals: dict[str, InputError] = {}  # raised only if the file may label photos
        self.missed: dict[str, str] = {}  # annotation file -> what is wrong with one of its photos
        self.listed: dict[str, set[str]] = {}  # table that is not used -> the photos it may label
        self.columns_used: set[str] = set()  # the options that named a column which was found
        self.label_names: dict[str, str] = {}  # of labels that are numbers
        self.split_lists = SplitLists()
        self.embedded: dict[str, Path] = {}  # photos from inside a table, and their copies
        self._documents: dict[str, Any] = {}
        images = []
        for name in self.names:
            if _NOT_READ.search(name):
                self.skip(
                    name,
                    "not a photo. Unpack it if it is an archive, or save it as .xlsx if it is a "
                    "spreadsheet",
                )
            elif not _DOCUMENTS.search(name):
                images.append(name)
        masks = dict.fromkeys(find_masks(root, images))
        for name in masks:
            self.skip(name, "a segmentation mask, not a photo")
        self.images = [name for name in images if name not in masks]
        self.index = PhotoIndex(self.images)

    def path(self, name: str) -> Path:
        return self.embedded.get(name) or self.root / name

    def ending(self, *suffixes: str, also_unchosen: bool = False) -> list[str]:
        names = [name for name in self.names if name.lower().endswith(suffixes)]
        if not self.chosen or also_unchosen:
            return names
        return [n for n in names if n == self.chosen or not n.lower().endswith(ANNOTATIONS)]

    def text(self, name: str) -> str:
        return read_text(self.root / name, self.options.encoding)

    def json(self, name: str) -> Any:
        """Parsed once, however many readers look at it. A broken file is listed, and is None."""
        if name not in self._documents:
            self._documents[name] = None
            try:
                self._documents[name] = json.loads(self.text(name))
            except (ValueError, RecursionError) as error:
                self._broken(name, f"not valid JSON: {error}")
            if isinstance(self._documents[name], dict):
                self._documents[name].pop("imageData", None)  # LabelMe embeds the whole photo
        return self._documents[name]

    def xml(self, name: str) -> Element | None:
        """Without namespaces. A broken file is listed, and is None."""
        try:
            root = ElementTree.fromstring(self.text(name).strip())
        except DefusedXmlException as error:
            raise InputError(
                f"{self.root / name} declares XML entities, which can exhaust memory or read other "
                "files. Remove its <!DOCTYPE> section."
            ) from error
        except ParseError as error:
            self._broken(name, f"not valid XML: {error}")
            return None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    def _broken(self, name: str, fault: str) -> None:
        self.skip(name, fault)
        self.refusals[name] = InputError(f"{self.root / name} is {fault}. Export it again.")

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append(Note(name, reason))

    def bad_box(self, name: str, reason: str) -> None:
        self.box_faults.append(Note(name, reason))

    def image_beside(self, annotation: str, reference: str) -> str | None:
        """The image of a one-image annotation file. Renaming both leaves `reference` stale."""
        stem = Path(annotation).stem
        return self.find_image(stem if self.index.called(stem) else reference, annotation)

    def find_image(self, reference: str, annotation: str, label: str = "") -> str | None:
        """The image that an annotation file refers to; otherwise the miss is listed."""
        found = (
            [reference]
            if reference in self.embedded
            else self.index.best_for(reference, annotation, label)
        )
        # The only image of that name may be a namesake in another split's folder.
        home = split_of_path(reference.replace("\\", "/")) or split_of_path(annotation)
        if len(found) == 1 and (not home or split_of_path(found[0]) in (None, home)):
            self.used.add(annotation)
            return found[0]
        problem = f"could be {found[0]} or {found[1]}" if len(found) > 1 else "is missing"
        self.skip(annotation, f"its image {reference} {problem}")
        self.missed.setdefault(annotation, self.skipped[-1].reason)
        return None


def _walk(root: Path) -> tuple[list[str], list[Note]]:
    names: list[str] = []
    skipped: list[Note] = []

    def visit(folder: str, prefix: str, above: frozenset[str]) -> None:
        real = os.path.realpath(folder)
        if real in above:  # a link back to a folder that holds it
            return
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            skipped.append(Note(prefix or ".", f"cannot read the folder: {error.strerror}"))
            return
        if prefix and any(_is_our_output(entry) for entry in entries):
            return
        if is_log(Path(folder)):
            # Its snapshots are the model's own answers. Only what a person labelled is data.
            entries = [entry for entry in entries if entry.name in (UNSURE_FOLDER, LABELS_FILE)]
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name == "__MACOSX":
                continue
            if entry.is_dir():
                visit(entry.path, f"{prefix}{entry.name}/", above | {real})
            elif entry.is_file() or entry.is_symlink():
                names.append(prefix + entry.name)

    visit(str(root), "", frozenset())
    return sorted(names), skipped


def _is_our_output(entry: os.DirEntry[str]) -> bool:
    """A test pack or run that was written inside the dataset is no part of it."""
    return entry.name == ".leafedge" and (
        MANIFEST.is_format_of(Path(entry.path).with_name(MANIFEST_FILE))
    )
