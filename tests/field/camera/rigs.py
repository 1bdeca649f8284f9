"""Models that name a picture's colour, and the sources and processes to try them on."""

import http.client
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from commands import leafedge
from PIL import Image, ImageFilter

from leafedge.formats.bundle import BUNDLE, read_bundle
from leafedge.formats.files import sha256_of
from leafedge.formats.model import ModelSpec, tree_of
from leafedge.formats.rules import Trust
from leafedge.imaging.preprocess import Preprocessing
from leafedge.imaging.quality import Quality

HERE = Path(__file__).parent
PATIENCE_S = 120
RED, GREEN, BLUE = "bean/rust", "bean/healthy", "bean/angular_leaf_spot"
COLOURS = {RED: (190, 60, 60), GREEN: (60, 190, 60), BLUE: (60, 60, 190), "grey": (120, 120, 120)}


def picture(colour, seed=0, size=(96, 64)):
    """A textured picture of a label's colour, "grey" (unsure), "black" or "blurred" (red)."""
    if colour == "black":
        return Image.new("RGB", size)
    if colour == "blurred":
        image = Image.new("RGB", size, COLOURS[RED])
        image.paste((120, 0, 0), (0, 0, size[0] // 2, size[1]))
        return image.filter(ImageFilter.GaussianBlur(12))
    noise = np.random.default_rng(seed).integers(-40, 40, (size[1], size[0], 1))
    return Image.fromarray((noise + COLOURS[colour]).astype(np.uint8))


def colour_bundle(folder, labels=(RED, GREEN, BLUE), detect=False, features=False):
    """Scores the labels by red, green and blue. As a detector, it boxes each half by itself."""
    import onnx.parser

    scores = """
        pixels = Cast <to = 1> (image)
        rows = Constant <value_ints = [1, 64, %d, %d, 3]> ()
        parts = Reshape (pixels, rows)
        means = ReduceMean <axes = [1, 3], keepdims = 0> (parts)
        grey = ReduceMean <axes = [2]> (means)
        tint = Sub (means, grey)
        scale = Constant <value_float = 0.1> ()
        scores = Mul (tint, scale)
    """
    if detect:
        outputs = {"logits": (1, 2, 3), "boxes": (1, 2, 4)}
        body = (
            scores % (2, 32)
            + """
            offset = Constant <value_float = 3.0> ()
            logits = Sub (scores, offset)
            boxes = Constant <value = float[1, 2, 4] {0.25, 0.5, 0.5, 1, 0.75, 0.5, 0.5, 1}> ()
        """
        )
    else:
        outputs = {"logits": (1, 3), "familiarity": (1, 3)}
        body = scores % (1, 64) + "logits = Flatten (scores) familiarity = Sigmoid (logits)"
    if features:  # a grey thumbnail, and the colour often enough to stand out
        outputs["features"] = (1, 274)
        body += """
            grid = Constant <value_ints = [1, 16, 4, 16, 4, 3]> ()
            cells = Reshape (pixels, grid)
            thumbnail = ReduceMean <axes = [2, 4, 5], keepdims = 0> (cells)
            texture = Flatten (thumbnail)
            features = Concat <axis = 1> (texture, logits, logits, logits, logits, logits, logits)
        """
    declared = ", ".join(f"float{list(shape)} {name}" for name, shape in outputs.items())
    header = '<ir_version: 8, opset_import: ["" : 17]> colours (uint8[1, 64, 64, 3] image)'
    folder.mkdir()
    onnx.save(onnx.parser.parse_model(f"{header} => ({declared}) {{{body}}}"), folder / "m.onnx")
    model = ModelSpec(
        "detect" if detect else "classify",
        tuple(labels),
        tree_of(labels),
        "yolo_nms" if detect else "flat",
        Preprocessing.whole("stretch", 64, 64) if detect else Preprocessing(64, 64, 64),
        outputs,
        Trust(1, 0.7, -1, Quality(40, 5, 0.12)),
    )
    stored = read_bundle(HERE.parents[1] / "fixtures/version-1/bundle")
    variant = replace(stored.variants[0], files=("m.onnx",), golden=())
    sha256 = {"m.onnx": sha256_of(folder / "m.onnx")}
    BUNDLE.write(
        replace(stored, model=model, variants=(variant,), sha256=sha256), folder / "bundle.json"
    )
    return folder


def write_video(path, colours, fps=10):
    import cv2

    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), fps, (96, 64))
    for seed, colour in enumerate(colours):
        image = colour if isinstance(colour, Image.Image) else picture(colour, seed)
        writer.write(np.ascontiguousarray(np.asarray(image)[..., ::-1]))
    writer.release()
    return path


def write_photos(folder, colours, size=(96, 64)):
    folder.mkdir()
    for seed, colour in enumerate(colours):
        picture(colour, seed, size).save(folder / f"{seed:03}.jpg", quality=90)
    return folder


def answers(*arguments, exit_code=0):
    """What `leafedge camera --json` prints."""
    printed = leafedge("camera", *arguments, "--json", exit_code=exit_code).stdout
    return [json.loads(line) for line in printed.splitlines()]


def fetch(port, path, method="GET", body=None, **headers):
    """The status and the body of one request to a server of the tests' own."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Stream:
    """A Motion JPEG server in its own process. Its port stays reserved while it is down."""

    def __init__(self, folder):
        self._folder, self._reservation, self.process = folder, socket.socket(), None
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]

    def url(self, password="s3cret"):
        return f"http://scout:{password}@127.0.0.1:{self.port}/video?key=t0ken"

    def start(self, colour, different=50):
        photos = write_photos(self._folder / os.urandom(4).hex(), [colour] * different)
        command = [sys.executable, HERE / "stream_server.py", str(self.port), photos]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self.process.stdout as ready:
            ready.readline()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        self._reservation.close()


class Camera:
    """`leafedge camera --json` in its own process."""

    def __init__(self, arguments, stderr, **options):
        command = [sys.executable, "-m", "leafedge", "camera", *map(str, arguments), "--json"]
        self.seen, self.stderr, self._lines = [], stderr, queue.SimpleQueue()
        with stderr.open("w") as file:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=file, **options)
        self._reading = threading.Thread(target=self._read)
        self._reading.start()

    def until(self, **keys):
        """The next object that has these values."""
        deadline = time.monotonic() + PATIENCE_S
        while line := self._lines.get(timeout=max(0, deadline - time.monotonic())):
            if keys.items() <= line.items():
                return line
        raise AssertionError(self.stderr.read_text())

    def readers(self):
        pid = self.process.pid
        stats = (path for path in Path("/proc").glob("[0-9]*/stat"))
        return [int(stat.parent.name) for stat in stats if _parent(stat) == pid]

    def end(self, signal):
        self.process.send_signal(signal)
        code = self.process.wait(PATIENCE_S)
        self._reading.join()
        return code

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.seen.append(json.loads(line))
                self._lines.put(self.seen[-1])
        self._lines.put(None)


def _parent(stat):
    try:
        return int(stat.read_text().rpartition(")")[2].split()[1])
    except (OSError, IndexError):
        return None
