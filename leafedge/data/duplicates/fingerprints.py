"""A compact record of the photos that a model learned from, from which none can be rebuilt."""

from collections.abc import Iterable, Sequence

import numpy as np

from leafedge._support.errors import InputError
from leafedge._support.progress import track
from leafedge.data.duplicates.scan import Scan, scan_photos
from leafedge.data.duplicates.similarity import detail, eight_ways, is_blank, thumbnails_of
from leafedge.formats.manifest import LeftOut, Photo

_MAGIC, _VERSION = b"leafedge.fingerprints", 1
_FREQUENCIES = 16
_BITS = _FREQUENCIES**2
_MAX_DIFFERING_BITS = 24
# `signs` is zero for a blank photo; both are zero when the file was not there to decode.
_ENTRY = np.dtype([("file", "<u8"), ("pixels", "<u8"), ("signs", "u1", _BITS // 8)])


def pack_fingerprints(photos: Iterable[Photo | LeftOut]) -> bytes:
    """48 bytes per photo: hashes of its file and its pixels, and the signs of its coarse detail."""
    by_id = {photo.id: photo for photo in photos}
    scans, _ = scan_photos(photo.path for photo in by_id.values())
    entries = np.zeros(len(by_id), _ENTRY)
    for row, (photo_id, photo) in enumerate(sorted(by_id.items())):
        entries["file"][row] = int(photo_id[:16], 16)
        scan = scans.get(photo.path)
        if scan and scan.id == photo_id:
            entries["pixels"][row] = _pixel_hash(scan)
            if not is_blank(scan):
                entries["signs"][row] = np.packbits(_signs(thumbnails_of([scan])))
    return _MAGIC + bytes([_VERSION]) + entries.tobytes()


def join_fingerprints(*blobs: bytes) -> bytes:
    entries = np.unique(np.concatenate([_unpack(blob) for blob in blobs]))
    return _MAGIC + bytes([_VERSION]) + entries.tobytes()


def find_seen(blob: bytes, photos: Sequence[Photo]) -> set[str]:
    """Ids of the photos with the bytes or pixels of a packed one, or near-certainly its copy."""
    entries = _unpack(blob)
    files, pixels = set(entries["file"].tolist()), set(entries["pixels"].tolist())
    seen = {photo.id for photo in photos if int(photo.id[:16], 16) in files}
    scans, _ = scan_photos(photo.path for photo in photos if photo.id not in seen)
    seen |= {scan.id for scan in scans.values() if _pixel_hash(scan) in pixels}
    signs = entries["signs"][entries["signs"].any(axis=1)]
    rest = [scan for scan in scans.values() if scan.id not in seen and not is_blank(scan)]
    return seen | _near(np.unpackbits(signs, axis=1), rest) if len(signs) else seen


def _near(known_bits: np.ndarray, scans: list[Scan]) -> set[str]:
    known = known_bits.astype(np.float32)
    known -= 0.5
    found = set()
    for start in track(range(0, len(scans), 16), "checking for training photos", unit="block"):
        batch = scans[start : start + 16]
        bits = _signs(np.concatenate([eight_ways(each) for each in thumbnails_of(batch)]))
        # Each bit that agrees adds a quarter to the product, and each that differs takes one.
        products = (bits.astype(np.float32) - 0.5) @ known.T
        differing = _BITS / 2 - 2 * products.reshape(len(batch), -1).max(axis=1)
        found |= {batch[at].id for at in np.flatnonzero(differing <= _MAX_DIFFERING_BITS)}
    return found


def _signs(thumbnails: np.ndarray) -> np.ndarray:
    return detail(thumbnails, _FREQUENCIES).reshape(-1, _BITS) > 0


def _pixel_hash(scan: Scan) -> int:
    return int.from_bytes(scan.pixels[:8], "little")


def _unpack(blob: bytes) -> np.ndarray:
    header = len(_MAGIC) + 1
    is_ours = blob.startswith(_MAGIC) and len(blob) >= header
    if is_ours and blob[header - 1] > _VERSION:
        raise InputError("the training fingerprints are of a newer version. Upgrade leafedge.")
    if not is_ours or (len(blob) - header) % _ENTRY.itemsize:
        raise InputError("the training fingerprints are damaged. Copy or export the bundle again.")
    return np.frombuffer(blob[header:], _ENTRY)
