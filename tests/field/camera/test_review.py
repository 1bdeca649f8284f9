"""`review` through its server, and what `log` and the dataset reader make of its labels."""

import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from commands import leafedge
from field.camera.reviewer import classes_in
from field.camera.rigs import BLUE, GREEN, HERE, RED, answers, fetch, picture, write_photos
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from leafedge import load
from leafedge._support.errors import InputError
from leafedge.field.review.labelling import Review, clean_label
from leafedge.field.review.ordering import next_to_label
from leafedge.formats.journal import Journal
from leafedge.formats.review_labels import labels_path, read_labels


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", [RED, GREEN, BLUE, "grey"])


@pytest.fixture
def log(classifier, tmp_path):
    source = write_photos(tmp_path / "walk", [RED, GREEN, "grey", "grey", "grey"])
    answers(classifier, "--source", source, "--log", tmp_path / "log")
    return tmp_path / "log"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def unsure_in(reviewer):
    return [photo for photo in reviewer.photos() if photo["name"].startswith("unsure/")]


def test_a_folder_is_never_written_to_and_its_labels_outlive_kill_9(classifier, photos, data_home):
    before = contents(photos.parent)
    command = [sys.executable, "-m", "leafedge", "review", photos, "--bundle", classifier]
    for ending, labels in ((signal.SIGKILL, [RED, GREEN]), (signal.SIGTERM, [GREEN])):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "--listen", "0"], **pipes) as process:
            try:
                assert str(data_home) in process.stderr.readline()
                port = int(re.search(r"127\.0\.0\.1:(\d+)/", process.stderr.readline())[1])
                for label in labels:
                    photo = json.loads(fetch(port, "/next")[1])["photo"]
                    body = json.dumps({"label": label})
                    assert fetch(port, f"/photos/{photo['id']}/label", "PUT", body)[0] == 200
            finally:
                process.send_signal(ending)
            printed = process.stdout.read()
    assert process.returncode == 0 and "Labelled photos: 3" in printed
    assert f"leafedge adapt {classifier} {photos}" in printed
    assert classes_in(photos) == {RED: 1, GREEN: 2}
    assert contents(photos.parent) == before


def test_the_last_decision_holds_and_the_file_only_grows(photos, start_review):
    reviewer = start_review(photos)
    first, second, third, _ = reviewer.photos()
    for photo in (first, second, third):
        reviewer.label(photo, RED)
    earlier = labels_path(photos).read_bytes()
    reviewer.label(first, GREEN)
    reviewer.label(second, None)
    reviewer.label(third, None, skipped=True)
    assert labels_path(photos).read_bytes().startswith(earlier)
    reviewer.close()
    with labels_path(photos).open("ab") as file:
        file.write(b'{"time": "2026-05-01", "photo": "003.jpg", "label": "bean/ru')
    again = start_review(photos)
    assert [(each["label"], each["skipped"]) for each in again.photos()] == [
        (GREEN, False),
        (None, False),
        (None, True),
        (None, False),
    ]
    again.label(second, BLUE)
    assert classes_in(photos) == {GREEN: 1, BLUE: 1}


def test_a_label_does_not_pass_to_another_photo_of_the_same_name(photos, start_review):
    reviewer = start_review(photos)
    for photo in reviewer.photos()[:3]:
        reviewer.label(photo, RED)
    reviewer.close()
    picture(GREEN, seed=9).save(photos / "000.jpg")
    (photos / "001.jpg").unlink()
    assert classes_in(photos) == {RED: 1}
    assert start_review(photos).photos()[0]["label"] is None


def test_labels_move_with_a_folder_once_they_are_copied_into_it(photos, start_review, tmp_path):
    reviewer = start_review(photos)
    reviewer.label(reviewer.photos()[0], RED)
    moved = shutil.copytree(photos, tmp_path / "moved")
    shutil.copy(labels_path(photos), moved / "labels.jsonl")
    assert classes_in(moved) == {RED: 1}


@pytest.mark.parametrize(
    ("folders", "others"),
    [
        (["monday", "tuesday", "wednesday"], {}),
        (["DCIM/100CANON", "DCIM/101CANON", "DCIM/102CANON"], {}),
        (["a pile", "bean_healthy", "bean_wilt_x"], {GREEN: 2, "bean/wilt_x": 2}),
        (["bean_angular_leaf_spot", "bean_healthy"], {BLUE: 1, GREEN: 2}),
    ],
)
def test_folders_label_the_other_photos_only_if_they_are_classes(
    tmp_path, start_review, folders, others
):
    for number, folder in enumerate(folders * 2):
        (tmp_path / "farm" / folder).mkdir(parents=True, exist_ok=True)
        picture(GREEN, number).save(tmp_path / "farm" / folder / f"{number}.jpg")
    reviewer = start_review(tmp_path / "farm")
    reviewer.label(reviewer.photos()[0], RED)
    assert classes_in(tmp_path / "farm") == {RED: 1} | others


def test_a_wrong_ok_is_corrected_in_every_form_of_the_log(log, start_review):
    findings = (log / "findings.jsonl").read_bytes()
    reviewer = start_review(log)
    by_answer = {photo["logged"]["label"]: photo for photo in reviewer.photos("ok")}
    reviewer.label(by_answer[RED], BLUE)
    reviewer.label(by_answer[GREEN], GREEN)
    reviewer.label(unsure_in(reviewer)[0], BLUE)
    text = leafedge("log", log).stdout
    table = {line.split()[0]: line.split()[1] for line in text.split("\n\n")[0].splitlines()[1:]}
    assert table == {BLUE: "2", GREEN: "1", "unsure": "2"}
    for words in ("3, of which corrected: 2", f"{RED} -> {BLUE}: 1", "to label: 2"):
        assert words in text
    lines = list(map(json.loads, leafedge("log", log, "--json").stdout.splitlines()))
    leafedge("log", log, "--csv", log.with_suffix(".csv"))
    for rows in (lines, list(csv.DictReader(log.with_suffix(".csv").read_text().splitlines()))):
        assert [(row["label"], row["reviewed_label"]) for row in rows[:2]] == [
            (RED, BLUE),
            (GREEN, GREEN),
        ]
    assert (log / "findings.jsonl").read_bytes() == findings
    refused = leafedge("log", log, "--csv", log / "labels.jsonl", exit_code=2)
    assert "part of the log" in refused.stderr


def test_a_logs_labels_and_sorted_photos_are_read_together_wherever_it_goes(
    log, start_review, tmp_path
):
    reviewer = start_review(log)
    first, second, third = unsure_in(reviewer)
    for photo in (first, second, reviewer.photos("ok")[0]):
        reviewer.label(photo, "enset/bacterial wilt")
    reviewer.close()
    for photo in (second, third):
        shutil.move(log / photo["name"], log / "unsure" / GREEN)
    (tmp_path / "logs").mkdir()
    moved = log.rename(tmp_path / "logs/field 3")
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", moved)
    for data in (moved, moved / "unsure", moved.parent, zipped):
        assert classes_in(data) == {"enset/bacterial_wilt": 2, GREEN: 2}
    assert [photo["name"] for photo in unsure_in(start_review(moved))] == [first["name"]]


def test_a_log_with_no_label_is_no_dataset(log):
    assert "no usable labelled photo" in leafedge("data", "inspect", log, exit_code=2).stderr


def test_the_size_limit_spares_labelled_snapshots(classifier, log, start_review, tmp_path):
    reviewer = start_review(log)
    labelled, lost, _ = unsure_in(reviewer)
    reviewer.label(labelled, RED)
    flood = write_photos(tmp_path / "flood", ["grey"] * 20, (98, 64))
    answers(classifier, "--source", flood, "--log", log, "--log-max-mb", 0.03)
    assert not (log / labelled["name"]).exists() and not (log / lost["name"]).exists()
    assert reviewer.fetch(f"/photos/{labelled['id']}/picture")[0] == 200
    assert reviewer.put(lost, RED)[0] != 200
    assert classes_in(log) == {RED: 1}
    reviewer.close()
    assert [photo["label"] for photo in start_review(log).photos("labelled")] == [RED]


@pytest.mark.parametrize("version", ["version-1", "version-1b"])
def test_a_log_of_the_first_release_is_reviewed(version, start_review, tmp_path):
    log = shutil.copytree(HERE.parents[1] / "fixtures" / version / "scouting", tmp_path / "log")
    reviewer = start_review(log)
    reviewer.label(reviewer.get("/next")["photo"], "coffee/rust")
    assert classes_in(log)["coffee/rust"] == 1


def test_every_readable_photo_comes_once_and_a_retake_comes_last(
    classifier, detector, tmp_path, start_review
):
    for number, bundle in enumerate([None, detector, classifier]):
        folder = write_photos(tmp_path / str(number), ["black", RED, GREEN, RED])
        (folder / "cut short.jpg").write_bytes(b"\xff\xd8")
        shutil.move(folder / "003.jpg", folder / os.fsdecode(b"\xff<b>.jpg"))
        reviewer, names = start_review(folder, bundle), []
        while photo := reviewer.get("/next")["photo"]:
            names.append(photo["name"])
            reviewer.label(photo, RED)
        assert len(names) == len(set(names)) == 4 and set(names) == set(read_labels(folder))
        assert bundle is None or names[-1] == "000.jpg"


def test_photos_are_served_while_the_model_works_through_a_folder(classifier, photos):
    predictor, may_go_on = load(classifier), threading.Event()
    predict, caller = predictor.predict, threading.current_thread()

    def held_in_the_background(*arguments, **options):
        assert threading.current_thread() is caller or may_go_on.wait(60)
        return predict(*arguments, **options)

    predictor.predict = held_in_the_background
    review = Review(photos, predictor, None)
    try:
        assert review.next_photo().prediction and review.progress() == (1, 4)
    finally:
        may_go_on.set()
        review.close()


def test_a_crop_that_the_model_lacks_is_offered(classifier, photos, start_review):
    state = start_review(photos, classifier, crop="Maize").get("/next")
    offered = {each["label"] for each in state["classes"]}
    assert state["crop"] == "corn" and {RED, "corn/healthy", "corn/common_rust"} <= offered


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        ("Maize/Fall Armyworm", "corn/fall_armyworm"),
        ("apple/Apple scab", "apple/scab"),
        ("मिर्च/पत्ती मोड़", "मिर्च/पत्ती_मोड़"),
        ("enset/=SUM(A1) <b>/../x", "enset/eq_sum_a1_lt_b_gt_x"),
        ("bean/Rust-", "bean/rust_minus"),
    ],
)
def test_a_typed_class_is_read_back_as_it_was_saved(photos, start_review, typed, label):
    reviewer = start_review(photos)
    assert reviewer.label(reviewer.photos()[0], typed) == label
    assert classes_in(photos) == {label: 1}


@given(st.text(max_size=20), st.text(max_size=20))
def test_whatever_is_typed_gives_one_crop_and_one_disease_or_a_message(crop, disease):
    try:
        label = clean_label(f"{crop}/{disease}")
    except InputError:
        return
    assert re.fullmatch(r"[^/\s.]+/[^/\s.]+", label)


def test_only_its_own_page_may_label(photos, start_review):
    reviewer = start_review(photos)
    photo, port = reviewer.photos()[0], reviewer.server.port
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": f"http://other.example:{port}", "Host": f"other.example:{port}"},
    ):
        assert reviewer.put(photo, RED, **headers)[0] == 403
    assert reviewer.fetch(f"/photos/{photo['id']}/label", "POST", '{"label": "a/b"}')[0] == 405
    assert not read_labels(photos)
    assert reviewer.put(photo, RED, Origin=f"http://127.0.0.1:{port}")[0] == 200


def test_any_address_but_loopback_needs_the_token(photos, start_review, only_loopback):
    reviewer = start_review(photos, listen="0.0.0.0:8001")
    photo = f"/photos/{next(iter(reviewer.review.photos))}"
    for path in ("/", "/next", "/photos", photo, f"{photo}/picture", f"{photo}/thumbnail"):
        assert reviewer.fetch(path)[0] == 403
        assert reviewer.fetch(f"{path}?token={reviewer.server.token}")[0] == 200
    assert reviewer.fetch(f"{photo}/label", "PUT", '{"label": "a/b"}')[0] == 403


def test_nothing_but_the_reviewed_photos_is_served(log, start_review, tmp_path):
    picture(RED).save(tmp_path / "private.jpg")
    (log / "unsure/link.jpg").symlink_to(tmp_path / "private.jpg")
    finding = json.loads((log / "findings.jsonl").read_text().splitlines()[0])
    with (log / "findings.jsonl").open("a") as file:
        print(json.dumps(finding | {"snapshot": "../private.jpg"}), file=file)
    reviewer = start_review(log)
    assert len(reviewer.photos()) == 5
    for path in ("/log.json", "/photos/..%2Fprivate.jpg/picture", "/photos/../../private.jpg"):
        assert reviewer.fetch(path)[0] == 404


def test_a_big_photo_is_sent_small_upright_and_without_its_tags(tmp_path, start_review):
    (tmp_path / "phone").mkdir()
    tags = Image.Exif()
    tags[0x0112], tags[0x010F] = 6, "a phone"
    Image.new("RGB", (4000, 3000)).save(tmp_path / "phone/a.jpg", exif=tags)
    reviewer = start_review(tmp_path / "phone")
    sent = Image.open(
        io.BytesIO(reviewer.fetch(f"/photos/{reviewer.photos()[0]['id']}/picture")[1])
    )
    assert sent.size == (1200, 1600) and not sent.getexif()


def test_a_bad_request_or_a_full_disk_saves_nothing_and_says_why(photos, start_review, monkeypatch):
    reviewer = start_review(photos)
    photo = reviewer.photos()[0]
    for body in (b"", b"[]", b"{}", b'{"label": 1}', b'{"label": "\xff"}', b'{"label": "rust"}'):
        assert reviewer.fetch(f"/photos/{photo['id']}/label", "PUT", body)[0] == 400
    assert [reviewer.put(photo, "a/" + "b" * length)[0] for length in (61, 5000)] == [400, 413]
    assert reviewer.fetch("/photos?start=x")[0] == 400

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Journal, "append", full)
    assert b"No space left" in reviewer.put(photo, RED)[1]
    assert not reviewer.photos("labelled") and not read_labels(photos)


def test_what_cannot_be_reviewed_gets_one_message(photos, log, start_review, tmp_path):
    def refusal(*arguments):
        (line,) = leafedge("review", *arguments, exit_code=2).output.splitlines()
        return line

    (tmp_path / "empty").mkdir()
    assert "contains no photos" in refusal(tmp_path / "empty")
    assert "is not a folder" in refusal(tmp_path / "missing")
    assert "Review each log by itself" in refusal(log.parent)
    assert "not a bundle" in refusal(photos, "--bundle", tmp_path / "empty")
    running = start_review(photos)
    assert "already being reviewed" in refusal(photos)
    other = write_photos(tmp_path / "other", [RED])
    assert "address with --listen" in refusal(other, "--listen", running.server.port)
    running.close()
    header = json.loads(labels_path(photos).read_text())
    labels_path(photos).write_text(json.dumps(header | {"format_version": 99}))
    assert "Upgrade" in refusal(photos)


@pytest.mark.parametrize("has_features", [True, False])
def test_the_order_visits_each_kind_of_photo_before_it_repeats_one(has_features):
    rng, kinds = np.random.default_rng(0), np.repeat(range(4), [70, 15, 10, 5])
    vectors = 5 * np.eye(4)[kinds] + rng.normal(0, 0.1, (len(kinds), 4))
    probabilities = np.exp(vectors) / np.exp(vectors).sum(1, keepdims=True)
    if has_features:
        probabilities = np.full_like(probabilities, 0.25)
    labelled = {}
    while (
        row := next_to_label(probabilities, vectors if has_features else None, labelled)
    ) is not None:
        assert row not in labelled
        labelled[row] = f"crop/{kinds[row]}"
    assert list(labelled.values())[:4] == [f"crop/{kind}" for kind in range(4)]
    assert len(labelled) == len(kinds)
