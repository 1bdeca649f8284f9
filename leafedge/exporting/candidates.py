"""Makes the model files that an export chooses from.

Each converter runs in a child process, so that its crash or noise stays there.
"""

import io
import logging
import pickle
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from leafedge._support.errors import ExportError, InputError, LeafedgeError, refuse_if_no_room
from leafedge._support.machine import cache_dir
from leafedge._support.processes import start_python
from leafedge._support.progress import track
from leafedge.formats.files import write_atomically
from leafedge.formats.manifest import Photo
from leafedge.formats.model import ModelSpec
from leafedge.imaging.boxes import tile_windows
from leafedge.runtime.backends import CALIBRATION_TAG, Backend, Conversion, Engine, open_engine

log = logging.getLogger(__name__)

_INPUT_ERROR_TAG = "leafedge: input error: "


@dataclass(frozen=True)
class Candidate:
    backend: Backend
    precision: str
    path: Path
    mixed: bool = False

    @property
    def format(self) -> str:
        return self.backend.format

    @property
    def files(self) -> list[Path]:
        return [self.path.with_suffix(suffix) for suffix in self.backend.suffixes]

    def open_on_host(self) -> Engine:
        format = self.backend.stand_in or self.format
        with _as_refusal("load"):
            return _OnTrial(open_engine(format, self.path, self.precision))


class _OnTrial:
    """Turns an engine's crash into an ExportError, so that the next precision is tried."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.info = engine, engine.info

    def run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        with _as_refusal("run"):
            return self._engine.run(image)


@contextmanager
def _as_refusal(action: str) -> Iterator[None]:
    try:
        yield
    except LeafedgeError:
        raise
    except Exception as error:  # each runtime has its own kinds
        raise ExportError(
            f"the runtime cannot {action} the converted model: {str(error).strip()[:200]}"
        ) from error


@dataclass(frozen=True)
class Converter:
    """Converts one run to one format, in a scratch folder."""

    run: Path
    backend: Backend
    work: Path
    model: ModelSpec
    calibration_photos: list[Photo]
    trust_checkpoint: bool = False

    def make(self, precision: str, mixed: bool = False) -> Candidate:
        source = self.work / f"model-fp32{self.backend.traced_as}"
        if not source.exists():
            log.info("tracing the model")
            tracer = "leafedge.exporting.trace:trace_run"
            run_converter(tracer, self.run, source, self.trust_checkpoint)
        calibration = self.work / "calibration.npy" if self.calibration_photos else None
        if precision == "int8" and calibration and not calibration.exists():
            photos = enumerate(track(self.calibration_photos, "loading calibration photos"))
            inputs = io.BytesIO()  # numpy's own writing to a file hides why it failed
            np.save(inputs, np.stack([self._calibration_input(*each) for each in photos]))
            write_atomically(calibration, inputs.getvalue())
        out = self.work / f"model-{precision}{'-mixed' if mixed else ''}{self.backend.suffixes[0]}"
        if out != source:
            log.info(f"converting to {self.backend.format} {describe_precision(precision, mixed)}")
            job = Conversion(source, out, precision, calibration, mixed)
            run_converter(f"leafedge.runtime.backends.{self.backend.converter}", job)
        return Candidate(self.backend, precision, out, mixed)

    def _calibration_input(self, number: int, photo: Photo) -> np.ndarray:
        """A tiled detector sees tiles as well as whole photos, so every other input is one."""
        from leafedge.training.classify.features import open_photo  # imports torch

        shape, tile = self.model.preprocessing, self.model.tile
        if not tile or number % 2:
            return shape.apply(open_photo(photo, shape.decoded_side))
        pixels = open_photo(photo, None).pixels
        windows = tile_windows(pixels.size, tile)
        return shape.load(pixels.crop(windows[number // 2 % len(windows)]))


def describe_precision(precision: str, mixed: bool = False) -> str:
    return precision.upper() + (" with sensitive layers in float" if mixed else "")


def run_converter(function: str, *arguments: object) -> None:
    """Calls `function`, such as "leafedge.runtime.backends.onnx_converter:convert"."""
    with start_python(
        *("-m", __name__, function, pickle.dumps(arguments).hex()),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as child:
        try:
            output = _read_showing_progress(child.stdout or ())
            child.wait()
        finally:
            child.kill()
    if child.returncode == 0:
        return
    if refusal := re.search(f"{_INPUT_ERROR_TAG}(.*)", output):
        raise InputError(refusal[1])
    lines = output.strip().splitlines() or [""]
    refuse_if_no_room(output, f"temporary files in {tempfile.gettempdir()} (TMPDIR)")
    log_file = cache_dir("logs") / f"{function.replace(':', '.')}.log"
    write_atomically(log_file, output.encode())
    errors = [line for line in lines if "Error" in line.partition(":")[0]] or lines
    cause = f"signal {-child.returncode}" if child.returncode < 0 else errors[-1].strip()[:200]
    raise ExportError(f"the converter failed ({cause}). Its full output is in {log_file}")


def _read_showing_progress(lines: Iterable[str]) -> str:
    """The converter's output, without the lines that report its calibration inputs."""
    output = []

    def totals() -> Iterator[int]:
        for line in lines:
            if found := re.search(rf"{CALIBRATION_TAG}(\d+)", line):
                yield int(found[1])
            else:
                output.append(line)

    reports = totals()
    for total in reports:  # a quantiser may go through the inputs more than once
        for _ in track(chain([total], islice(reports, total - 1)), "calibrating INT8", total):
            pass
    return "".join(output)


if __name__ == "__main__":
    try:
        pkgutil.resolve_name(sys.argv[1])(*pickle.loads(bytes.fromhex(sys.argv[2])))
    except LeafedgeError as error:
        tag = _INPUT_ERROR_TAG if isinstance(error, InputError) else f"{type(error).__name__}: "
        print(tag + " ".join(str(error).splitlines()), file=sys.stderr)
        sys.exit(error.exit_code)
