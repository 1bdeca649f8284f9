"""One way of answering photos, in a process of its own that imports only what that way needs.

timing.py starts it, and sends it one JSON request a line.
"""

import json
import sys
import time
from pathlib import Path

LONGEST_TURN_MS = 1500  # a slow model answers fewer times, but at least twice


def with_leafedge(bundle, precision=None):
    import leafedge

    model = leafedge.load(bundle, precision=precision)

    def answer(image):
        prediction = model.predict(image, color="bgr")
        return prediction.timings_ms["inference"], sum(
            box.reason_code != "faint_leaf" for box in prediction.boxes or ()
        )

    return answer


def with_leaf_video(bundle, precision, skip):
    """As `camera` answers a video of 30 frames a second."""
    from datetime import datetime
    from itertools import count

    import leafedge
    from leafedge.imaging.decode import decode
    from leafedge.runtime.tracking.leaves import LeafFollower

    follower = LeafFollower(leafedge.load(bundle, precision=precision), skip=skip)
    clock, now = count(step=1 / 30), datetime.now().astimezone()

    def answer(frame):
        prediction = follower.update(decode(frame, color="bgr"), next(clock), now, None)
        follower.take_finished()
        return 0, len(prediction.boxes)

    return answer


def with_bare_openvino(path, threads):
    """Inference alone: the picture is ignored."""
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    settings["INFERENCE_NUM_THREADS"] = threads
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    request.get_input_tensor().data[...] = 100

    def answer(image):
        request.infer()
        return None, 0

    return answer


def with_timm(weights, labels, size, threads):
    import timm
    import torch
    from PIL import Image

    torch.set_num_threads(threads)
    model = timm.create_model("resnet18", num_classes=labels).eval()
    model.load_state_dict(torch.load(weights))
    transform = timm.data.create_transform(size, crop_pct=1.0, interpolation="bicubic")

    @torch.inference_mode()
    def answer(image):
        if isinstance(image, str):
            image = Image.open(image).convert("RGB")
        else:
            image = Image.frombytes("RGB", image.shape[1::-1], image.data, "raw", "BGR")
        model(transform(image)[None]).softmax(1).argmax().item()
        return None, 0

    return answer


def with_ultralytics(path, task, options):
    from ultralytics import YOLO, settings

    if settings["sync"]:
        settings.update(sync=False)
    model = YOLO(path, task=task)

    def answer(image):
        (result,) = model.predict(image, verbose=False, **options)
        return result.speed["inference"], len(result.boxes or ())

    return answer


def main(kind, arguments):
    replies, sys.stdout = sys.stdout, sys.stderr
    answer = globals()[f"with_{kind}"](*json.loads(arguments))
    for line in sys.stdin:
        image, count = json.loads(line)
        if image.endswith(".npy"):
            import numpy as np

            image = np.load(image)
        is_video, samples = getattr(image, "ndim", 0) == 4, []
        for each in image[:count] if is_video else [image] * count:
            start = time.perf_counter()
            inference_ms, boxes = answer(each)
            samples.append([(time.perf_counter() - start) * 1000, inference_ms, boxes])
            is_long = len(samples) > 1 and sum(sample[0] for sample in samples) > LONGEST_TURN_MS
            if is_long and not is_video:
                break
        status = Path("/proc/self/status").read_text()
        peak_mb = int(status.partition("VmHWM:")[2].split()[0]) / 1024
        print(json.dumps([samples, peak_mb]), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
