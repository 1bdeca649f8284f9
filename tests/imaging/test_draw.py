import numpy as np
from PIL import Image

from leafedge.imaging.draw import draw_boxes

GREY = Image.new("RGB", (800, 800), "grey")


def ink(boxes, heading=""):
    return int((np.asarray(draw_boxes(GREY, boxes, heading)).max(2) < 60).sum())


def test_no_caption_hides_another():
    labels = ("bean/rust", "bean/angular_leaf_spot", "bean/healthy")
    boxes = [((8 * n, 8, 400, 400), label, f"{label} 4{n}%") for n, label in enumerate(labels)]
    alone = [ink([box]) for box in boxes] + [ink([], "unsure")]
    assert min(alone) > 0 and ink(boxes, "unsure") == sum(alone)


def test_in_a_crowd_no_caption_strays_from_its_box():
    crowd = [((100, 100, 140, 140), "bean/rust", "bean/rust 50%")] * 30
    assert np.array_equal(np.asarray(draw_boxes(GREY, crowd))[170:], np.asarray(GREY)[170:])
