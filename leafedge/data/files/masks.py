"""Recognises segmentation masks, so that they are not read as photos."""

import posixpath
import re
from collections import defaultdict
from pathlib import Path

from PIL import Image

from leafedge.formats.taxonomy.labels import words

# Augmentor calls its copy of a mask _groundtruth_.
_MASK = re.compile(r"(^|/)(([^/]*[ _-])?masks?/|segmentation(class|object)\w*/|_groundtruth_\()")
_MASK_WORD = "(?:mask|seg|segmentation|gt|label|annotation)"
_AFFIX = re.compile(rf"^{_MASK_WORD}[ _-]|[ _.-]{_MASK_WORD}(?:[ _-]?\d{{1,2}})?$")
_MAX_SHADES = 16


def find_masks(root: Path, images: list[str]) -> list[str]:
    """Those in a folder of masks, and flat drawings that share their name with a photo."""
    named = {name for name in images if _MASK.search(name.lower())}
    namesakes = defaultdict(list)
    for name in images:
        if name not in named:
            stem = posixpath.splitext(posixpath.basename(name))[0].lower()
            namesakes[words(_AFFIX.sub("", stem))].append(name)
    masks = named if namesakes else set()
    for names in namesakes.values():
        drawn = [name for name in names if len(names) > 1 and _is_drawn(root / name)]
        if len(drawn) < len(names):
            masks.update(drawn)
    return sorted(masks)


def _is_drawn(path: Path) -> bool:
    """Whether it has a few flat shades, one of them the black or white of a background."""
    if path.suffix.lower() not in (".png", ".bmp", ".tif", ".tiff"):
        return "mask" in words(path.stem)  # JPEG leaves no flat shades
    try:
        with Image.open(path, formats=("PNG", "BMP", "TIFF")) as image:
            if (
                image.format == "PNG"
                and path.stat().st_size > 1024 + image.width * image.height / 4
            ):
                return False  # flat shades would compress better, so it need not be decoded
            shades = image.convert("RGB").getcolors(_MAX_SHADES) or []
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return False  # it is listed when it is read as a photo
    return any(colour in ((0, 0, 0), (255, 255, 255)) for _, colour in shades)
