import csv
import json
import resource
import shutil
import signal
from types import SimpleNamespace

import pytest
from commands import leafedge
from field.camera.rigs import (
    BLUE,
    GREEN,
    RED,
    answers,
    is_running,
    picture,
    wait_for,
    write_photos,
    write_video,
)
from PIL import Image

from leafedge.formats.scouting import LogWriter, read_findings


def confirmed(printed):
    return [each["image"] for each in printed if each.get("logged")]


def sources(log):
    return [finding.source for finding in read_findings(log)]


def exported(log):
    leafedge("log", log, "--csv", log.with_suffix(".csv"))
    return list(csv.DictReader(log.with_suffix(".csv").read_text().splitlines()))


def test_each_change_is_one_finding_with_its_snapshot(classifier, tmp_path):
    script = [RED] * 40 + ["black"] * 3 + [GREEN] * 15 + ["grey"] * 40
    log, video = tmp_path / "log", write_video(tmp_path / "v.mp4", map(picture, script))
    printed = answers(classifier, "--source", video, "--log", log)
    rows = exported(log)
    assert [(row["status"], row["snapshot"].split("/")[0]) for row in rows] == [
        ("ok", "snapshots"),
        ("ok", "snapshots"),
        ("unsure", "unsure"),
    ]
    assert [(row["time"], row["label"], float(row["confidence"])) for row in rows] == [
        (each["time"], each["label"], each["confidence"]) for each in printed if each.get("logged")
    ]
    again = answers(classifier, "--source", log / "snapshots")
    assert sorted(each["label"] for each in again) == [GREEN, RED]
    table = [line.split()[:2] for line in leafedge("log", log).stdout.splitlines()[1:4]]
    assert table == [[RED, "1"], [GREEN, "1"], ["unsure", "1"]]


def test_the_same_disease_in_a_new_scene_is_a_new_finding(classifier, tmp_path):
    darker = picture(RED).point(lambda value: value * 3 // 4)
    video = write_video(tmp_path / "v.mp4", [picture(RED)] * 30 + [darker] * 30)
    answers(classifier, "--source", video, "--log", tmp_path / "log")
    assert [(f.label, f.position_s) for f in read_findings(tmp_path / "log")] == [
        (RED, 0.2),
        (RED, 3),
    ]


def test_boxes_get_a_row_each_and_names_stay_text(detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    halves = write_photos(tmp_path / "=1+1", ["grey"]) / "halves.png"
    image = picture(BLUE)
    image.paste(picture(RED, size=(48, 64)))
    image.save(halves)
    answers(detector, "--source", "=1+1", "--log", "log")
    rows = sorted(
        (row["left"], row["right"], row["label"], row["source"])
        for row in exported(tmp_path / "log")
    )
    assert rows == [
        ("0.0", "48.0", RED, "'=1+1/halves.png"),
        ("48.0", "96.0", BLUE, "'=1+1/halves.png"),
    ]
    assert len(json.loads(leafedge("log", "log", "--json").stdout)["boxes"]) == 2


def test_boxes_that_come_and_go_are_kept_as_unsure(detector, tmp_path):
    video = write_video(tmp_path / "v.mp4", [RED, "grey"] * 2 + ["black", RED])
    answers(detector, "--source", video, "--log", tmp_path / "log")
    first = next(read_findings(tmp_path / "log"))
    assert (first.status, first.position_s, first.snapshot[:7]) == ("unsure", 0.2, "unsure/")


def test_leaves_that_the_second_model_is_unsure_of_are_cut_out(detector, classifier, tmp_path):
    photos, log = write_photos(tmp_path / "photos", ["grey"]), tmp_path / "log"
    answers(detector, "--source", photos, "--min-score", 0.01, "--then", classifier, "--log", log)
    assert [Image.open(path).size for path in (log / "unsure").glob("*.jpg")] == [(64, 64)] * 2
    assert [row["status"] for row in exported(log)] == ["unsure"] * 2


def test_after_kill_9_every_confirmed_finding_is_there(classifier, stream, start_camera, tmp_path):
    log, photos = tmp_path / "log", write_photos(tmp_path / "photos", [RED, GREEN, "grey"] * 200)
    camera = start_camera(classifier, "--source", photos, "--log", log)
    camera.until(frame=20)
    camera.end(signal.SIGKILL)
    promised = confirmed(camera.seen)
    assert sources(log)[: len(promised)] == promised and len(promised) > 20
    assert all(Image.open(log / each.snapshot).load() for each in read_findings(log))

    stream.start(BLUE)
    camera = start_camera(classifier, "--source", stream.url(), "--log", log)
    camera.until(logged=True)
    readers = camera.readers()
    camera.end(signal.SIGKILL)
    assert list(read_findings(log))[-1].label == BLUE
    wait_for(lambda: not any(map(is_running, readers)))  # the camera is free for the next run


@pytest.mark.parametrize("torn", [b'{"time":"2026-05-0', b"\0" * 300, b'{"label":"\xe2\x82'])
def test_a_line_torn_by_a_power_cut_costs_no_other(classifier, tmp_path, torn):
    log, photos = tmp_path / "log", write_photos(tmp_path / "photos", [RED, GREEN])
    promised = confirmed(answers(classifier, "--source", photos, "--log", log))
    with (log / "findings.jsonl").open("ab") as file:
        file.write(torn)
    assert "unfinished or damaged: 1" in leafedge("log", log).stderr
    photos = write_photos(tmp_path / "more", [GREEN, RED])
    promised += confirmed(answers(classifier, "--source", photos, "--log", log))
    assert sources(log) == promised and len(promised) == 4


def test_writes_that_fail_half_way_confirm_nothing(classifier, start_camera, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would cut .pyc files short too
    log, photos = tmp_path / "log", write_photos(tmp_path / "photos", [RED] * 30)
    camera = start_camera(
        classifier,
        "--source",
        photos,
        "--log",
        log,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    camera.until(frame=29)
    assert camera.process.wait() == 1
    assert sources(log) == confirmed(camera.seen) and 0 < len(sources(log)) < 30
    assert camera.stderr.read_text().count("not being recorded") == 1
    assert not list((log / "snapshots").iterdir()) and not leafedge("log", log).stderr


def test_a_nearly_full_disk_is_left_to_the_findings(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    answers(classifier, "--source", write_photos(tmp_path / "p", [RED]), "--log", tmp_path / "log")
    assert [(f.label, f.snapshot) for f in read_findings(tmp_path / "log")] == [(RED, None)]


def test_the_cap_takes_old_snapshots_and_never_findings_or_sorted_photos(classifier, tmp_path):
    def add_photos(width, limit_mb, **options):
        photos = write_photos(tmp_path / str(width), [RED] + ["grey"] * 24, (width, 64))
        flags = "--source", photos, "--log", log, "--log-max-mb", limit_mb
        return answers(classifier, *flags, **options)

    log = tmp_path / "log"
    add_photos(96, 0.06)
    photo = next((log / "unsure").glob("*.jpg"))
    theirs = [photo.rename(log / "unsure" / GREEN / photo.name), log / "unsure/mine.jpg"]
    theirs[1].touch()
    add_photos(95, 0.06)
    ours = [path for path in log.rglob("*") if path.is_file() and path not in theirs]
    assert sum(path.stat().st_size for path in ours) <= 60_000
    kept = [bool(row["snapshot"]) for row in exported(log)]
    assert len(kept) == 50 and kept[0] and kept[-1] and not kept[1]
    assert not confirmed(add_photos(94, 0.001, exit_code=1))
    assert len(sources(log)) == 50 and all(path.exists() for path in theirs)


def test_unsure_photos_are_data_once_sorted_and_not_before(classifier, tmp_path):
    log, photos = tmp_path / "log", write_photos(tmp_path / "photos", ["grey"] * 5)
    answers(classifier, "--source", photos, "--log", log)
    for photo, label in zip(
        sorted((log / "unsure").glob("*.jpg")), [RED, RED, GREEN], strict=False
    ):
        photo.rename(log / "unsure" / label / photo.name)
    answers(classifier, "--source", write_photos(tmp_path / "sure", [RED]), "--log", log)
    assert list((log / "snapshots").glob("*.jpg"))  # the model's own guesses, which are no labels
    for folder in (log / "unsure", log):
        (dataset,) = json.loads(leafedge("data", "inspect", folder, "--json").stdout)["datasets"]
        assert (dataset["classes"], len(dataset["skipped"])) == ({RED: 2, GREEN: 1}, 2)


def test_logs_that_are_foreign_busy_or_newer_are_left_alone(classifier, tmp_path):
    def refusal(log):
        return leafedge("camera", classifier, "--source", photos, "--log", log, exit_code=2).stderr

    photos, log = write_photos(tmp_path / "snapshots", [RED]), tmp_path / "log"
    assert "not a scouting log" in refusal(tmp_path)
    assert "not a scouting log" in leafedge("log", photos, exit_code=2).stderr
    writer = LogWriter(log)
    assert "another camera" in refusal(log)
    writer.close()
    assert (
        "part of the log"
        in leafedge("log", log, "--csv", log / "findings.jsonl", exit_code=2).stderr
    )
    header = json.loads((log / "log.json").read_text())
    (log / "log.json").write_text(json.dumps(header | {"format_version": 99}))
    assert "Upgrade" in refusal(log) and "Upgrade" in leafedge("log", log, exit_code=2).stderr
