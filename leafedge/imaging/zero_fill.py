"""Notices the zeros that a failed copy leaves in a file, which decoders take for pixels.

A sound file costs one quick search. Only a file with a long run of zeros is looked at closely.
"""

import io
import re
from collections.abc import Callable

from PIL import Image, ImageFile

Opener = Callable[[bytes], Image.Image]

_JPEG_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00]")
# The start of the standard Huffman table for luminance, with which cameras write.
_STANDARD_TABLE = bytes.fromhex("10 00 02 01 03 03 02 04 03 05 05 04 04 00 00 01 7d")
_THREE_COMPONENT_SCAN = b"\xff\xda\x00\x0c\x03"
_SHORT_RUN, _LONG_RUN = 16, 256  # bytes
# A flat area can compress to zeros: up to one byte of them for this many pixels.
_JPEG_PIXELS_PER_ZERO, _PIXELS_PER_ZERO = 64, 2048
_COMPARED_SIZE = (1500, 1500)  # a JPEG is reduced to about this


def is_zero_filled(
    data: bytes, image: ImageFile.ImageFile, size: tuple[int, int], open_image: Opener
) -> bool:
    """`image` was opened from `data` and is not yet loaded. `size` is its full size."""
    if image.format == "PNG":
        return bytes(_SHORT_RUN) in data and _fails_checksums(data)
    if image.format in ("BMP", "TIFF"):
        return _stops_within_a_row(data, image)
    pixels = size[0] * size[1]
    if image.format == "JPEG":
        zeros, start = _zeros_in_jpeg(data, image, pixels)
    else:
        zeros = bytes(_LONG_RUN + pixels // _PIXELS_PER_ZERO)
        start = data.find(zeros)
    if start < 0:
        return False
    if image.format == "WEBP":
        return _leaves_bytes_unread(data, zeros, open_image)
    # Zeros that begin in a scan's header make the decoder skip to the next scan, so no byte of
    # them changes a pixel. Padding between scans ends at a marker.
    if image.info.get("progressive") and not _MARKER.match(data[start:].lstrip(b"\0")):
        return True
    # They may be padding or metadata, and then other bytes in their place change no pixel.
    filler = bytes(_SHORT_RUN).ljust(len(zeros), b"U")
    return _differ(data, data[:start] + data[start:].replace(zeros, filler), open_image)


def _zeros_in_jpeg(data: bytes, image: ImageFile.ImageFile, pixels: int) -> tuple[bytes, int]:
    """More zeros than sound scans hold, and where they are in these scans, or -1."""
    assert image.fp
    scans = image.fp.tell()
    header = data[data.rfind(_JPEG_END, 0, scans) + 1 : scans]  # after any thumbnail
    has_one_scan = _THREE_COMPONENT_SCAN in header and not image.info.get("progressive")
    if data.endswith(b"\0") and data.rfind(_JPEG_END, scans) < 0:
        zeros = bytes(2 * _SHORT_RUN)
    elif has_one_scan and _STANDARD_TABLE in header:  # in which a flat area is not zeros
        zeros = bytes(_LONG_RUN)
    else:
        zeros = bytes(_LONG_RUN + pixels // _JPEG_PIXELS_PER_ZERO)
    start = data.find(zeros, scans)
    is_appended = start >= 0 and data.rfind(_JPEG_END, scans, start) >= 0
    return zeros, -1 if is_appended else start


def _leaves_bytes_unread(webp: bytes, zeros: bytes, open_image: Opener) -> bool:
    """Sound WebP can hold any number of zeros. False ones fill the picture before its data ends."""
    start = 12
    while start < len(webp):
        end = start + 8 + int.from_bytes(webp[start + 4 : start + 8], "little")
        if webp.startswith(b"VP8", start) and zeros in webp[start:end]:
            altered = webp[: end - _SHORT_RUN] + b"U" * _SHORT_RUN + webp[end:]
            return not _differ(webp, altered, open_image)
        start = end + end % 2 if webp[start] else len(webp)
    return False


def _differ(data: bytes, altered: bytes, open_image: Opener) -> bool:
    def pixels_of(content: bytes) -> bytes:
        image = open_image(content)
        image.draft(None, _COMPARED_SIZE)
        return image.tobytes()

    pixels = pixels_of(data)
    try:
        return pixels_of(altered) != pixels
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError):
        return True


def _fails_checksums(png: bytes) -> bool:
    try:
        Image.open(io.BytesIO(png), formats=["PNG"]).verify()
    except (OSError, SyntaxError):
        return True
    return False


def _stops_within_a_row(data: bytes, image: ImageFile.ImageFile) -> bool:
    """Uncompressed zeros are black, but a real black area does not cut a row of colour short."""
    codec, _, offset, layout = image.tile[0]
    if codec != "raw" or not isinstance(layout, tuple) or not data.endswith(bytes(_LONG_RUN)):
        return False
    row = layout[1] or image.width * len(image.getbands()) * (2 if ";16" in layout[0] else 1)
    end = len(data.rstrip(b"\0"))
    is_cut = (offset - end) % row >= _SHORT_RUN and offset + row <= end < len(data) - row
    is_padding = end + _SHORT_RUN > offset + row * image.height
    return is_cut and not is_padding and bytes(_SHORT_RUN) not in data[end - row : end]
