"""What `--source` names, and the cameras that this machine has."""

import contextlib
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from leafedge._support.errors import InputError
from leafedge.imaging.file_types import is_photo
from leafedge.runtime.backends.jetpack import is_jetson

_STREAM = re.compile(r"(rtsps?|https?)://(.+)", re.IGNORECASE)
_HOST = re.compile(r"(?:[^/?#]*@)?((?:[\w.-]+|\[[\w:]+\])(?::\d+)?)(?:[/?][^@]*)?")
_BOARD_CAMERA = re.compile(r"(pi|jetson)(?::([0-9]{1,2}))?")
# The one video node that each board's driver makes for a sensor. Its pixels are raw Bayer.
_SENSOR_NODES = {
    "pi": (re.compile(r"unicam-image|rp1-cfe-csi2[_-]ch0"), "Raspberry Pi camera"),
    "jetson": (re.compile(r"vi-output.*"), "Jetson CSI camera"),
}
ENABLE_CSI = (
    "A Jetson sees a CSI camera only once its connector is set up. Run "
    "`sudo /opt/nvidia/jetson-io/jetson-io.py`, choose the camera, and reboot"
)
_CHOICES = "pi, jetson, a USB camera's number, an rtsp:// or http:// address, a video or a folder"


@dataclass(frozen=True)
class Source:
    kind: Literal["usb", "pi", "jetson", "stream", "video", "photos"]
    address: str = field(repr=False)  # may hold a password
    name: str  # safe to show

    @property
    def is_live(self) -> bool:
        return self.kind not in ("video", "photos")


def parse_source(text: str | None) -> Source:
    """Without `text`, the board's own camera, or else the first USB camera."""
    text = text or _default_camera()
    if match := _STREAM.fullmatch(text):
        scheme, rest = match[1].lower(), match[2]
        # Cameras also take passwords in the path and the query, so only the host is shown.
        host = _HOST.fullmatch(rest)
        name = f"{scheme}://{host[1]}" if host else f"the {scheme} stream"
        return Source("stream", f"{scheme}://{rest}", name)
    if match := _BOARD_CAMERA.fullmatch(text):
        return Source("pi" if match[1] == "pi" else "jetson", match[2] or "0", text)
    if re.fullmatch("[0-9]{1,3}", text):
        return Source("usb", text, f"USB camera {text}")
    path = Path(text)
    if path.is_char_device():
        return Source("usb", text, text)
    is_animation = path.suffix.lower() == ".gif"  # FFmpeg plays it as a video
    if path.is_dir() or (path.is_file() and is_photo(path) and not is_animation):
        return Source("photos", text, text)
    if path.is_file():
        return Source("video", text, text)
    shown = "the source" if re.search("[@=]|://", text) else text  # perhaps a mistyped address
    raise InputError(f"{shown} was not found. --source takes {_CHOICES}.")


def find_cameras(root: Path = Path("/")) -> list[tuple[str, str]]:
    """The --source value and a description of each camera, the board's own first. Linux only."""
    nodes = []
    for node in (root / "sys/class/video4linux").glob("video*"):
        with contextlib.suppress(OSError, ValueError):
            name, index = (node / "name").read_text().strip(), int((node / "index").read_text())
            nodes.append((int(node.name.removeprefix("video")), node, name, index))
    nodes.sort()
    cameras = []
    for kind, (pattern, description) in _SENSOR_NODES.items():
        sensors = [name for _, _, name, _ in nodes if pattern.fullmatch(name)]
        cameras += [(f"{kind}:{at}", f"{description} ({name})") for at, name in enumerate(sensors)]
    # A camera that is plugged in again may get another number, but keeps its name under by-id.
    lasting = {link.resolve().name: link.name for link in (root / "dev/v4l/by-id").glob("*")}
    for _, node, name, index in nodes:
        is_usb = any(re.fullmatch(r"usb\d+", part) for part in node.resolve().parts)
        if is_usb and index == 0:  # a webcam's second node carries only metadata
            device = f"v4l/by-id/{lasting[node.name]}" if node.name in lasting else node.name
            cameras.append((f"/dev/{device}", f"USB camera ({name})"))
    return cameras


def _default_camera() -> str:
    if cameras := find_cameras():
        return cameras[0][0]
    if sys.platform != "linux":
        return "0"
    csi = f" {ENABLE_CSI}." if is_jetson() else ""
    raise InputError(f"no camera was found. Check its cable, or give --source: {_CHOICES}.{csi}")
