"""Finds the photo that an annotation means, however many others have its name."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import cache, partial
from urllib.parse import unquote

from leafedge.data.files.splits import split_of_annotation, split_of_path
from leafedge.formats.archives import safe_name
from leafedge.imaging.file_types import IMAGE_SUFFIXES

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's
_LOCAL_FILE = "/?d="  # before the path of a photo that it did not upload
_SHORT_NUMBER = re.compile(r"[\d.,]{1,6}|.")
_Traits = Callable[[str], Collection[Hashable]]


def has_photo_suffix(reference: str) -> bool:
    return any(posixpath.splitext(each)[1] in IMAGE_SUFFIXES for each in _file_names(reference))


class PhotoIndex:
    def __init__(self, photos: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_upload: dict[str, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        self._parts = cache(_parts)
        self._sorted: dict[Hashable, dict[Hashable, list[str]]] = {}
        for name in photos:
            *folders, file = self._parts(name)
            self._by_name[file].append(name)
            self._by_stem[posixpath.splitext(file)[0]].append(name)
            self._by_upload[_as_stored(posixpath.splitext(file)[0])].append(name)
            self._folders.update(folders)

    def called(self, reference: str) -> list[str]:
        """Photos with the file name in `reference`, or with its stem if none has that name."""
        for file in _file_names(reference):
            stem, suffix = posixpath.splitext(file)
            found = (
                self._by_name.get(file)
                or self._by_name.get(_parts(safe_name(posixpath.basename(reference)))[-1])
                or self._by_stem.get(stem if suffix in IMAGE_SUFFIXES else file)
            )
            if found:
                return found
        stem, suffix = posixpath.splitext(file := _parts(reference)[-1])
        uploaded, count = UPLOAD_PREFIX.subn("", stem if suffix in IMAGE_SUFFIXES else file)
        return self._by_upload.get(uploaded, []) if count else []

    def is_named_by(self, text: str) -> bool:
        """As `called`, but not by chance, as a count of 12 names 12.jpg or a class rust.jpg."""
        if len(text) > 1000 or not self.called(text):
            return False
        file = _parts(text)[-1]
        return not _SHORT_NUMBER.fullmatch(file) and file not in self._folders

    def named_among(self, texts: Iterable[str]) -> set[str]:
        """A photo for each name. Short numbers count only if they name nearly all the photos."""
        named = {text: found[0] for text in set(texts) if (found := self.called(text[:1000]))}
        if len(set(named.values())) >= max(3, 0.8 * len(self._by_stem)):
            return set(named.values())
        return {photo for text, photo in named.items() if self.is_named_by(text)}

    def best_for(self, reference: str, annotation: str, label: str = "") -> list[str]:
        """Folders in a reference are often stale, so they only choose between namesakes."""
        found = self.called(reference)
        if len(found) < 2:
            return found
        reference = reference.rpartition(_LOCAL_FILE)[2]
        exact = posixpath.normpath(posixpath.join(posixpath.dirname(annotation), reference))
        found = self._having(found, "path", lambda name: [name], exact) or found
        folders = _parts(reference)[-2::-1]
        found = self._sharing(found, [(-2 - at, part) for at, part in enumerate(folders)])
        split = split_of_path(reference.replace("\\", "/")) or split_of_annotation(annotation)
        found = self._having(found, "split", lambda name: [split_of_path(name)], split) or found
        found = self._sharing(found, enumerate(_parts(annotation)[:-1]))
        found = self._having(found, "parts", self._parts, label.lower()) or found
        size = len(reference)
        return self._having(found, ("end", size), lambda name: [name[-size:]], reference) or found

    def _sharing(self, found: list[str], parts: Iterable[tuple[int, str]]) -> list[str]:
        """Those whose paths have the longest run of these parts, each at its position."""
        for at, part in parts:
            if not (narrowed := self._having(found, at, partial(self._part, at), part)):
                break
            found = narrowed
        return found

    def _part(self, at: int, name: str) -> tuple[str, ...]:
        return self._parts(name)[at : at + 1 or None]

    def _having(self, found: list[str], kind: Hashable, of: _Traits, trait: Hashable) -> list[str]:
        """Each list is sorted by each kind of trait once, which keeps reading linear."""
        if len(found) == 1:
            return found
        key = id(found), kind  # every such list is kept by this index, so its id is not reused
        if key not in self._sorted:
            self._sorted[key] = defaultdict(list)
            for name in found:
                for each in set(of(name)):
                    self._sorted[key][each].append(name)
        return self._sorted[key].get(trait, [])


def _file_names(reference: str) -> Iterator[str]:
    """The name as it is written, and then as it was before a web tool stored it."""
    file = _parts(reference)[-1]
    yield file
    file = _parts(reference.rpartition(_LOCAL_FILE)[2].partition("?")[0])[-1]
    yield file
    yield UPLOAD_PREFIX.sub("", file)
    yield _as_stored(file)  # KoboToolbox's attachments


def _as_stored(file: str) -> str:
    """As Django, on which both tools are built, names an uploaded file."""
    return re.sub(r"[^-\w.]", "", file.replace(" ", "_"))


def _parts(path: str) -> tuple[str, ...]:
    """A path's parts, spelled alike whichever system or web tool wrote them."""
    return tuple(unicodedata.normalize("NFC", unquote(path)).lower().replace("\\", "/").split("/"))
