import json
import shutil
import struct
from itertools import groupby

import numpy as np
import pytest
from commands import leafedge
from field.camera.rigs import BLUE, GREEN, RED, answers, picture, write_photos, write_video
from PIL import Image


def verdicts(found):
    names = (each["label"] if each["status"] == "ok" else each["status"] for each in found)
    return [(verdict, len(list(run))) for verdict, run in groupby(names)]


def test_a_video_is_read_whole_in_its_true_colours(classifier, tmp_path):
    video = write_video(tmp_path / "a walk.mp4", [RED] * 10 + [GREEN] * 10 + [BLUE] * 10)
    found = answers(classifier, "--source", video, "--no-smooth")
    assert verdicts(found) == [(RED, 10), (GREEN, 10), (BLUE, 10)]
    assert [(each["frame"], each["position_s"]) for each in found] == [
        (n, n / 10) for n in range(30)
    ]


def test_one_odd_frame_is_unsure_and_never_another_answer(classifier, tmp_path):
    video = write_video(tmp_path / "v.mp4", [RED] * 8 + [GREEN] + [RED] * 8)
    assert verdicts(answers(classifier, "--source", video)) == [
        ("unsure", 2),
        (RED, 6),
        ("unsure", 1),
        (RED, 8),
    ]
    printed = leafedge("camera", classifier, "--source", video).stdout.splitlines()
    assert len(printed) == 4 and printed[1].startswith(f"0.2 s  ok: {RED}")


def test_the_bundle_says_how_many_votes_an_answer_needs(classifier, tmp_path):
    bundle = shutil.copytree(classifier, tmp_path / "bundle")
    document = json.loads((bundle / "bundle.json").read_text())
    document["model"]["postprocessing"]["smoothing"]["votes_to_win"] = 5
    (bundle / "bundle.json").write_text(json.dumps(document))
    video = write_video(tmp_path / "v.mp4", [RED] * 8)
    assert verdicts(answers(bundle, "--source", video)) == [("unsure", 4), (RED, 4)]


def test_black_and_blurred_frames_are_not_diagnosed(classifier, tmp_path):
    video = write_video(tmp_path / "v.mp4", ["blurred"] * 4 + ["black"] * 4)
    assert verdicts(answers(classifier, "--source", video, "--log", tmp_path / "log")) == [
        ("retake", 8)
    ]
    assert "no findings" in leafedge("log", tmp_path / "log").stdout
    assert RED not in leafedge("camera", classifier, "--source", video).stdout
    robot = answers(classifier, "--source", video, "--no-smooth", "--no-retake")
    assert verdicts(robot) == [(RED, 4), ("unsure", 4)]


@pytest.mark.parametrize(
    ("flags", "frames"),
    [("--every 1", [0, 10]), ("--max-fps 4", [0, 3, 5, 8, 10]), ("--frames 2", [0, 1])],
)
def test_a_video_is_thinned_in_its_own_time(classifier, tmp_path, flags, frames):
    video = write_video(tmp_path / "v.mp4", [RED] * 12)
    assert [
        each["frame"] for each in answers(classifier, "--source", video, *flags.split())
    ] == frames


def test_the_snapshot_is_upright(classifier, tmp_path):
    def top_colour(*flags):
        leafedge("camera", classifier, "--source", video, "--snapshot", tmp_path / "s.png", *flags)
        pixels = np.asarray(Image.open(tmp_path / "s.png"))
        assert pixels.shape == (64, 64, 3)
        return "RGB"[pixels[:16].mean((0, 1)).argmax()]

    sideways = picture(BLUE)
    sideways.paste(picture(RED, size=(48, 64)))  # on the left, which a turn clockwise puts on top
    video = write_video(tmp_path / "v.mp4", [sideways] * 2)
    assert (top_colour("--rotate", "90"), top_colour("--rotate", "270")) == ("R", "B")
    # A phone marks portrait video with a matrix in the track's header.
    data = bytearray(video.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, -65536, 0, 65536, 0)
    video.write_bytes(data)
    assert top_colour() == "B"


def test_a_folder_gets_the_answers_of_predict_and_outlives_a_bad_photo(classifier, tmp_path):
    photos = write_photos(tmp_path / "photos", [RED, "grey", GREEN], size=(300, 200))
    (photos / "001b.jpg").write_bytes(b"")
    found = answers(classifier, "--source", photos, "--crop", "beans", exit_code=1)
    printed = leafedge(
        "predict", classifier, photos, "--json", "--crop", "bean", exit_code=1
    ).stdout
    assert [each["status"] for each in found] == ["ok", "unsure", "error", "ok"]
    for ours, theirs in zip(found, printed.splitlines(), strict=True):
        assert json.loads(theirs).items() <= ours.items()


def test_a_detector_takes_the_shared_flags(detector, classifier, tmp_path):
    video = write_video(tmp_path / "v.mp4", [RED] * 4)
    boxes = answers(detector, "--source", video)[-1]["boxes"]
    assert sorted((box["label"], box["xyxy"]) for box in boxes) == [
        (RED, [0, 0, 48, 64]),
        (RED, [48, 0, 96, 64]),
    ]
    (box,) = answers(
        detector, "--source", video, "--max-boxes", 1, "--then", classifier, "--no-smooth"
    )[-1]["boxes"]
    assert (box["label"], box["status"]) == (RED, "ok")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--source missing.mp4", "missing.mp4 was not found"),
        ("--source rtsp:/me:s3cret@cam", "the source was not found"),
        ("--source notes.mp4", "not a video"),
        ("--source photos --every 5", "not for photos"),
        ("--source photos --resolution big", "1280x720"),
        ("--source photos --crop rice", "does not know rice"),
        ("--source photos --listen 99999", "HOST:PORT"),
        ("--source photos --iou 0.5", "for detectors"),
        ("--source photos --snapshot photos/000.jpg", "is left alone"),
    ],
)
def test_bad_input_gets_one_message(classifier, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "photos", [RED])
    (tmp_path / "notes.mp4").write_text("no video")
    (line,) = leafedge("camera", classifier, *flags.split(), exit_code=2).output.splitlines()
    assert message in line and "s3cret" not in line
