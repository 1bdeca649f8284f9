"""leafedge's JPEG decoding and resizing against other libraries'.

pip install pic-scale cykooz.resizer simplejpeg kornia-rs
python benchmarks/image_libraries.py PHOTO

Times are CPU time on one thread, and medians of interleaved turns. A resize takes the photo as a
1280x720 BGR array to the RGB input of a 192 px model, and its error is against Pillow's bicubic.
"""

import os
import sys
import time
from pathlib import Path
from statistics import median

os.environ.update(RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import cykooz_resizer  # noqa: F401  # without it, `shrink` would fall back on numpy
import kornia_rs
import numpy as np
import pic_scale
import simplejpeg
from PIL import Image

from leafedge.imaging.decode import decode
from leafedge.imaging.preprocess import Preprocessing
from leafedge.imaging.resample import shrink, shrink_in_numpy

SIDE, WIDTH, HEIGHT = 192, 1280, 720
SIZE, MODEL = (SIDE, SIDE), Preprocessing(SIDE, SIDE, SIDE)
BOX = tuple(np.multiply(MODEL.window((WIDTH, HEIGHT)), (WIDTH, HEIGHT) * 2))
KEPT = slice(round(BOX[0]), round(BOX[2]))  # for libraries that cannot crop within a pixel
PLAN = pic_scale.Plan((KEPT.stop - KEPT.start, HEIGHT), SIZE, pic_scale.Resampling.BICUBIC, "RGB")


def with_pillow(frame):
    return np.asarray(decode(frame, color="bgr").pixels.resize(SIZE, Image.Resampling.BICUBIC, BOX))


def with_pic_scale(frame):
    kept = np.ascontiguousarray(frame[:, KEPT])
    return np.asarray(PLAN.resize(decode(kept, color="bgr").pixels))


def with_kornia(frame):
    small = kornia_rs.imgproc.resize(np.ascontiguousarray(frame[:, KEPT]), SIZE, "bicubic", True)
    return np.asarray(decode(small, color="bgr").pixels)


RESIZES = {
    "cykooz.resizer": lambda frame: shrink(decode(frame, color="bgr"), BOX, SIZE, "bicubic"),
    "leafedge's numpy": lambda frame: shrink_in_numpy(
        decode(frame, color="bgr"), BOX, SIZE, "bicubic"
    ),
    "pic-scale": with_pic_scale,
    "kornia-rs": with_kornia,
    "Pillow": with_pillow,
}
DECODES = {
    "Pillow, as leafedge uses it": lambda data: decode(data, SIDE).array,
    "simplejpeg": lambda data: simplejpeg.decode_jpeg(data, min_width=SIDE, min_height=SIDE),
    "kornia-rs": lambda data: kornia_rs.io.decode_image_jpegturbo(data, "rgb"),
}


def cpu_ms(functions, given, turns):
    times = {name: [] for name in functions}
    for _ in range(turns):
        for name, function in functions.items():
            start = time.process_time()
            function(given)
            times[name].append((time.process_time() - start) * 1000)
    return {name: median(each) for name, each in times.items()}


def main(photo):
    frame = np.asarray(decode(photo).pixels.resize((WIDTH, HEIGHT)))[..., ::-1].copy()
    exact = with_pillow(frame).astype(int)
    print("| Resize | ms | Mean error, in levels | Largest |\n|---|---|---|---|")
    for name, ms in cpu_ms(RESIZES, frame, 100).items():
        error = np.abs(RESIZES[name](frame) - exact)
        print(f"| {name} | {ms:.2f} | {error.mean():.2f} | {error.max()} |")
    print("\n| Decode | ms |\n|---|---|")
    for name, ms in cpu_ms(DECODES, Path(photo).read_bytes(), 12).items():
        print(f"| {name} | {ms:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
