"""The live loop on a loopback Motion JPEG stream, with smoothing and a scouting log.

python benchmarks/camera_live.py BUNDLE [age|memory]

age: 1280x720 at 30 fps, and the model slowed to 80 ms. The server paints its clock into each
frame, so the age includes sending and decoding, and does not rest on leafedge's own figure.
memory: 20,000 small frames, as fast as they go. Linux only.
"""

import contextlib
import io
import itertools
import multiprocessing
import os
import socket
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import leafedge
from leafedge._support.machine import describe_machine
from leafedge.data.drawn import LABELS, draw_leaf
from leafedge.field.camera.display import Display
from leafedge.field.camera.loop import Reading, watch
from leafedge.field.camera.recorder import Scout
from leafedge.field.camera.sources.addresses import parse_source
from leafedge.field.camera.sources.capture import Capture
from leafedge.formats.model import Smoothing

BITS = 20  # of the clock's milliseconds, as squares of 8 pixels
MODEL_S, AGE_FRAMES, MEMORY_FRAMES = 0.08, 400, 20_000


def clock_ms():
    return int(time.monotonic() * 1000) % 2**BITS


def serve(listener, size, fps):
    leaves = [draw_leaf(label, "field", 0, (320, 180)).resize(size) for label in LABELS]
    while True:
        with listener.accept()[0] as client, contextlib.suppress(OSError):
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\n")
            client.sendall(b"Content-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
            for number in itertools.count():
                time.sleep(-time.monotonic() % (1 / fps))
                leaf, now, jpeg = leaves[number // 100 % len(leaves)], clock_ms(), io.BytesIO()
                for bit in range(BITS):
                    leaf.paste("white" if now >> bit & 1 else "black", (8 * bit, 0, 8 * bit + 8, 8))
                leaf.save(jpeg, "JPEG")
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}"
                client.sendall(head.encode() + b"\r\n\r\n" + jpeg.getvalue() + b"\r\n")


def readings(predictor, size, fps, count):
    listener, display = socket.create_server(("127.0.0.1", 0)), Display(hold=True)
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(listener, size, fps))
    server.start()
    source = parse_source(f"http://127.0.0.1:{listener.getsockname()[1]}/")
    with contextlib.ExitStack() as stack:
        stack.callback(server.kill)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scout = Scout(folder, predictor.labels, source="", model=predictor.origin, limit_mb=1)
        frames = stack.enter_context(contextlib.closing(Capture(source).frames()))
        for event in itertools.islice(watch(predictor, frames, smoothing=Smoothing()), count):
            assert isinstance(event, Reading), event
            scout.consider(event)
            display.update(event)
            yield event


class SlowModel:
    def __init__(self, predictor):
        self.predictor, self.labels, self.ages_ms = predictor, predictor.labels, []

    def predict(self, image, **options):
        now, done = clock_ms(), time.monotonic() + MODEL_S
        sent = sum(int(image[4, 8 * bit + 4, 1] > 128) << bit for bit in range(BITS))
        self.ages_ms.append((now - sent) % 2**BITS)
        answer = self.predictor.predict(image, **options)
        time.sleep(max(0, done - time.monotonic()))
        return answer


def age(predictor):
    model = SlowModel(predictor)
    own = [reading.age_ms for reading in readings(model, (1280, 720), 30, AGE_FRAMES)]
    for name, ages in (("since the server drew it", model.ages_ms), ("as reported", own)):
        print("age {}: p50 {:.0f} ms, p99 {:.0f} ms".format(name, *np.percentile(ages, [50, 99])))
    print(f"two frame times are {2000 / 30:.0f} ms")


def resident_mb():
    """Of this process, and of the reader that it started."""
    sizes = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            fields = (process / "stat").read_text().rpartition(")")[2].split()
            is_child = int(fields[1]) == os.getpid()
            if is_child and b"sources.reader" in (process / "cmdline").read_bytes():
                sizes["reader"] = int(fields[21])
            elif int(process.name) == os.getpid():
                sizes["loop"] = int(fields[21])
    return {
        name: round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1) for name, pages in sizes.items()
    }


def memory(predictor):
    for count, _ in enumerate(readings(predictor, (160, 120), 400, MEMORY_FRAMES), 1):
        if count == 1000 or count % 5000 == 0:
            print(f"resident MB after {count} frames: {resident_mb()}")


if __name__ == "__main__":
    print(f"{describe_machine()['name']}, load {os.getloadavg()[0]:.1f}")
    for part in sys.argv[2:] or ["age", "memory"]:
        {"age": age, "memory": memory}[part](leafedge.load(sys.argv[1], threads=1))
