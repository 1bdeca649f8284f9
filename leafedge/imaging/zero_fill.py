"""Notices the zeros that a failed copy leaves in a JPEG, which the decoder takes for pixels.

A sound file costs one quick search. Only a file with a long run of zeros is looked at closely.
"""

import re
from collections.abc import Callable

from PIL import Image, ImageFile

Opener = Callable[[bytes], Image.Image]

_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00]")
# The start of the standard Huffman table for luminance, with which cameras write.
_STANDARD_TABLE = bytes.fromhex("10 00 02 01 03 03 02 04 03 05 05 04 04 00 00 01 7d")
_THREE_COMPONENT_SCAN = b"\xff\xda\x00\x0c\x03"
_SHORT_RUN, _LONG_RUN = 16, 256  # bytes
_PIXELS_PER_ZERO = 64  # a flat area can compress to one byte of zeros for this many
_COMPARED_SIZE = (1500, 1500)  # the photo is reduced to about this


def is_zero_filled(
    data: bytes, image: ImageFile.ImageFile, size: tuple[int, int], open_image: Opener
) -> bool:
    """`image` was opened from `data` and is not yet loaded. `size` is its full size."""
    if image.format != "JPEG":
        return False
    zeros, start = _find_zeros(data, image, size[0] * size[1])
    if start < 0:
        return False
    # Zeros that begin in a scan's header make the decoder skip to the next scan, so no byte of
    # them changes a pixel. Padding between scans ends at a marker.
    if image.info.get("progressive") and not _MARKER.match(data[start:].lstrip(b"\0")):
        return True
    # They may be padding or metadata, and then other bytes in their place change no pixel.
    filler = bytes(_SHORT_RUN).ljust(len(zeros), b"U")
    return _differ(data, data[:start] + data[start:].replace(zeros, filler), open_image)


def _find_zeros(data: bytes, image: ImageFile.ImageFile, pixels: int) -> tuple[bytes, int]:
    """More zeros than sound scans hold, and where they are in these scans, or -1."""
    assert image.fp
    scans = image.fp.tell()
    header = data[data.rfind(_END, 0, scans) + 1 : scans]  # after any thumbnail
    has_one_scan = _THREE_COMPONENT_SCAN in header and not image.info.get("progressive")
    if data.endswith(b"\0") and data.rfind(_END, scans) < 0:
        zeros = bytes(2 * _SHORT_RUN)
    elif has_one_scan and _STANDARD_TABLE in header:  # in which a flat area is not zeros
        zeros = bytes(_LONG_RUN)
    else:
        zeros = bytes(_LONG_RUN + pixels // _PIXELS_PER_ZERO)
    start = data.find(zeros, scans)
    is_appended = start >= 0 and data.rfind(_END, scans, start) >= 0
    return zeros, -1 if is_appended else start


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
