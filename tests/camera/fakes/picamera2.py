"""picamera2, looking at a red leaf, with the byte orders that its manual gives."""

import os
import time
from pathlib import Path

import numpy as np

_BYTES = {"BGR888": "RGB", "RGB888": "BGR", "XBGR8888": "RGBX", "XRGB8888": "BGRX"}
_SCENE = {"R": 190, "G": 60, "B": 60, "X": 200}


def _note(event):
    with Path(os.environ["FAKE_CAMERA_DIARY"]).open("a") as diary:
        print(event, file=diary)


class Picamera2:
    def __init__(self, camera_num=0):
        self.camera_controls = {"AfMode": (0, 2, 0)}
        self._config, self._is_started = None, False

    @staticmethod
    def global_camera_info():
        return [{"Model": "imx708", "Location": 2, "Rotation": 180, "Id": "/base/i2c", "Num": 0}]

    def create_video_configuration(self, main=None, *, controls=None, queue=True):
        return {"main": {"format": "XBGR8888", "size": (1280, 720)} | (main or {})}

    def configure(self, camera_config):
        self._config = camera_config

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
