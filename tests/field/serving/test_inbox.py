"""What phones send, as `log` and `adapt` then read it."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from commands import leafedge
from field.camera.rigs import GREEN, RED, picture
from field.serving.clients import call, connect, jpeg, reply_to

from leafedge.data.load import load_labelled_photos
from leafedge.data.options import DataOptions
from leafedge.field.server.server import Server
from leafedge.field.serving.inbox import Inbox
from leafedge.field.serving.inbox_api import MAX_REQUEST_BYTES, inbox_route
from leafedge.formats.documents import timestamp
from leafedge.formats.review_labels import Decision, LabelWriter, read_labels
from leafedge.formats.scouting import read_findings
from leafedge.imaging.draw import encode

TOKEN = {"Authorization": "Bearer key"}
FINDING = {"time": "2025-03-04T10:00:00Z", "status": "unsure", "label": RED, "confidence": 0.4}
NOON, EVENING = "2025-03-04T12:00:00Z", "2025-03-04T18:00:00Z"


@contextmanager
def serving(folder, max_bytes=10**9):
    with (
        closing(Inbox(folder, max_bytes)) as inbox,
        closing(
            Server("0", [inbox_route(inbox, lambda: ["maize/Spot"])], "key", is_api=True)
        ) as server,
    ):
        yield server.port


@pytest.fixture
def log(tmp_path):
    return tmp_path / "inbox"


@pytest.fixture
def port(log):
    with serving(log) as port:
        yield port


def message(number=0, photo=None, finding=None, **rest):
    line = json.dumps({"id": f"{number:064x}", "finding": FINDING | (finding or {})} | rest)
    return line.encode() + b"\n" + (jpeg(RED) if photo is None else photo)


def send(port, *arguments, **options):
    return call(port, "/app/inbox", message(*arguments, **options), **TOKEN)


def test_a_finding_with_its_names_and_label_reaches_log_and_adapt(port, log, tmp_path):
    names = {"farm": "Kilima", "plot": "=North", "scout": "Wanjiru"}
    reply = send(port, finding=names, label="Sugar Cane/Red Rot", labelled=NOON)
    assert reply.json["label"] == "sugarcane/red_rot"
    assert call(port, "/app/inbox", **TOKEN).json["classes"] == ["sugarcane/red_rot"]
    (photo,) = load_labelled_photos([str(log)], DataOptions()).photos
    assert photo.label == "sugarcane/red_rot"
    assert "Kilima, =North, Wanjiru: 1" in leafedge("log", log).stdout
    leafedge("log", log, "--csv", tmp_path / "log.csv")
    (row,) = csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines())
    assert send(port, label="maize/Spot", labelled=EVENING).json["label"] == "maize/Spot"
    assert (row["farm"], row["scout"]) == ("Kilima", "Wanjiru") and row["plot"][0] != "="


def test_a_finding_is_stored_once_also_when_sent_at_once_or_after_a_restart(log):
    for _ in range(2):
        with serving(log) as port, ThreadPoolExecutor(4) as pool:
            replies = pool.map(lambda n: send(port, n % 2, label=RED, labelled=NOON), range(8))
            assert {reply.code for reply in replies} == {200}
    assert len(list(read_findings(log))) == len(list(log.glob("unsure/*"))) == 2
    assert len((log / "labels.jsonl").read_text().splitlines()) == 3


def test_an_upload_that_is_cut_stores_nothing(port, log):
    body = message()
    head = "POST /app/inbox?token=key HTTP/1.1\r\nHost: farm\r\nContent-Length: {}\r\n\r\n"
    connect(port, head.format(len(body)).encode() + body[:-200]).close()
    assert send(port, photo=b"").code == 409
    with connect(port, head.format(MAX_REQUEST_BYTES + 1).encode()) as client:
        assert reply_to(client).code == 413
    assert not list(read_findings(log))


def test_a_label_is_changed_and_taken_back_but_never_overrides_a_later_review(port, log):
    send(port, label=RED, labelled=NOON)
    send(port)  # from another phone, which has the same photo
    assert list(read_labels(log).values()) == [RED]
    send(port, photo=b"", labelled=EVENING)
    assert not read_labels(log)
    send(port, photo=b"", label=RED, labelled=EVENING)
    (photo,) = read_labels(log)
    with closing(LabelWriter(log, log / "labels.jsonl")) as review:
        review.append([Decision(time=timestamp(), photo=photo, label=GREEN)])
        assert send(port, 1, label=RED, labelled=NOON).code == 503
    assert send(port, photo=b"", label=RED, labelled=EVENING).code == 200
    assert read_labels(log) == {photo: GREEN}


def test_no_path_comes_from_a_client(port, log, tmp_path):
    paths = dict.fromkeys(("snapshot", "source", "source_id", "label"), "../../out.jpg")
    assert send(port, finding=paths, label="../x/../../y", labelled=NOON).code == 400
    assert send(port, finding=paths, label="..a/../../y", labelled=NOON).json["label"] == "a/y"
    assert [path.name for path in tmp_path.iterdir() if path.is_file()] == []
    (finding,) = read_findings(log)
    assert (log / finding.snapshot).read_bytes() == jpeg(RED) and "out" not in finding.snapshot


def test_what_would_spoil_the_log_is_refused(port, log):
    wide = encode(picture(RED, size=(3000, 8)), "JPEG")
    for body in (
        b"",
        b"[" * 100_000,
        message(id="../../etc"),
        *(message(photo=each) for each in (b"<html>", b"\xff\xd8\xff", jpeg(RED)[:-300], wide)),
        *(message(finding={"time": t}) for t in ("2025-03-04T10:00:00", "0001-01-01T00:00:00Z")),
        message(finding={"status": "fine"}),
        message(finding={"scout": "\x1b[2J"}),
        message(finding={"plot": "x" * 5000}),
        message(label="rust", labelled=NOON),
    ):
        assert call(port, "/app/inbox", body, **TOKEN).code == 400, body[:200]
    assert call(port, "/app/inbox", message()).code == call(port, "/app/inbox").code == 401
    assert not list(read_findings(log))


def test_a_full_inbox_refuses_until_room_is_made(log):
    with serving(log, 40_000) as port:
        codes = [send(port, number).code for number in range(12)]
        assert codes[0] == 200 and codes[-1] == 507 and codes == sorted(codes)
        assert sum(file.stat().st_size for file in log.rglob("*.*")) <= 40_000
        assert send(port, 0).code == 200
        for file in log.glob("unsure/*"):
            file.unlink()
        assert send(port, 11).code == 200
