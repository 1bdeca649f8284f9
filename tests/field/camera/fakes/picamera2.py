"""picamera2, looking at a red leaf, with its manual's byte orders and its choice of mode."""

import os
import time
from pathlib import Path

import numpy as np

_BYTES = {"BGR888": "RGB", "RGB888": "BGR", "XBGR8888": "RGBX", "XRGB8888": "BGRX"}
_SCENE = {"R": 190, "G": 60, "B": 60, "X": 200}
# Each mode's size, bit depth and the part of the sensor that it sees, as rpicam-hello lists them.
_MODES = {
    "imx708": [
        ((1536, 864), 10, (768, 432, 3072, 1728)),
        ((2304, 1296), 10, (0, 0, 4608, 2592)),
        ((4608, 2592), 10, (0, 0, 4608, 2592)),
    ],
    "imx219": [
        (size, depth, seen)
        for depth in (8, 10)
        for size, seen in (
            ((640, 480), (1000, 752, 1280, 960)),
            ((1640, 1232), (0, 0, 3280, 2464)),
            ((1920, 1080), (680, 692, 1920, 1080)),
            ((3280, 2464), (0, 0, 3280, 2464)),
        )
    ],
}


def _distance(mode, size, bit_depth):
    def shortfall(wanted, given):
        return max(2 * (wanted - given), (given - wanted) / 4)

    (width, height), depths = mode["size"], abs(mode["bit_depth"] - bit_depth)
    shape = shortfall(size[0] / size[1], width / height)
    return shortfall(size[0], width) + shortfall(size[1], height) + 1500 * shape + 500 * depths


def _note(event):
    with Path(os.environ["FAKE_CAMERA_DIARY"]).open("a") as diary:
        print(event, file=diary)


class Picamera2:
    def __init__(self, camera_num=0):
        self.camera_controls = {"AfMode": (0, 2, 0)}
        self._config, self._is_started = None, False
        self.sensor_modes = [
            {"size": size, "bit_depth": depth, "crop_limits": seen}
            for size, depth, seen in _MODES[os.environ.get("FAKE_CAMERA_SENSOR", "imx708")]
        ]

    @staticmethod
    def global_camera_info():
        return [{"Model": "imx708", "Location": 2, "Rotation": 180, "Id": "/base/i2c", "Num": 0}]

    def create_video_configuration(self, main=None, *, controls=None, queue=True, sensor=None):
        main = {"format": "XBGR8888", "size": (1280, 720)} | (main or {})
        return {"main": main, "sensor": sensor or {}}

    def configure(self, camera_config):
        self._config, sensor = camera_config, camera_config["sensor"]
        wanted = (
            sensor.get("output_size", self._config["main"]["size"]),
            sensor.get("bit_depth", 10),
        )
        mode = min(self.sensor_modes, key=lambda mode: _distance(mode, *wanted))
        _note("{}x{}:{}".format(*mode["size"], mode["bit_depth"]))

    def start(self):
        print("libcamera prints as it starts")
        _note("start")
        self._is_started = True

    def capture_array(self, name="main"):
        assert self._is_started
        time.sleep(1 / 30)
        hang = Path(os.environ["FAKE_CAMERA_DIARY"]).with_name("hang")
        if hang.exists():  # as when its cable works loose
            hang.unlink()
            time.sleep(1000)
        width, height = self._config[name]["size"]
        noise = np.random.default_rng().integers(-40, 40, (height, width, 1))
        return (noise + [_SCENE[c] for c in _BYTES[self._config[name]["format"]]]).astype(np.uint8)

    def close(self):
        _note("close")
