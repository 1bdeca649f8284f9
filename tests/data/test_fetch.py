import io
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from data.builders import picture, read, run, write

from leafedge.data import fetch

NAMES = ["a?id=1.jpg", "CON.jpg", "Leaf.jpg", "leaf.jpg", "x" * 300 + ".jpg", 'q"*.jpg']


def archive(first_seed=0):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as opened:
        opened.writestr("master/poster.png", "not wanted")
        for seed, name in enumerate(NAMES, first_seed):
            with opened.open(f"master/train/Apple Scab Leaf/{name}", "w") as member:
                picture(seed).save(member, "JPEG")
    return content.getvalue()


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        resumes = asked and server.ranges and self.headers["If-Range"] == server.etag
        start = int(asked[1]) if resumes else 0
        server.starts.append(start)
        self.send_response(206 if resumes else server.status)
        self.send_header("ETag", server.etag)
        self.send_header("Content-Length", len(server.body) - start)
        self.end_headers()
        self.wfile.write(server.body[start : server.cut])
        server.cut = None

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        vars(server).update(
            body=archive(), etag='"1"', ranges=True, cut=None, starts=[], status=200
        )
        url = f"http://127.0.0.1:{server.server_port}/master.zip"
        download = fetch.Download((url,), fetch.DOWNLOADS["plantdoc"].wanted)
        monkeypatch.setattr(fetch, "DOWNLOADS", {"plantdoc": download})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_fetch_writes_a_dataset_under_windows_safe_names(server, tmp_path):
    result = run("fetch", "plantdoc", "--out", tmp_path / "d")
    assert (result.exit_code, "CC BY 4.0" in result.stdout) == (0, True)
    dataset = read(tmp_path / "d")
    names = [sample.path.name for sample in dataset.samples]
    assert len({name.lower() for name in names}) == len(NAMES)
    assert not any(re.search(r'[?"*]|^CON\.|.{121}', name) for name in names)
    assert not dataset.skipped
    assert "Singh" in (tmp_path / "d/CREDIT.txt").read_text()


@pytest.mark.parametrize(
    ("change", "start"),
    [({}, 3000), ({"ranges": False}, 0), ({"etag": '"2"', "body": archive(50)}, 0)],
    ids=["resumes", "no ranges", "changed meanwhile"],
)
def test_a_broken_download_goes_on(server, tmp_path, change, start):
    server.cut = 3000
    result = run("fetch", "plantdoc", "--out", tmp_path / "d")
    assert (result.exit_code, "Run the command again" in result.stderr) == (1, True)
    assert not any(tmp_path.iterdir())
    vars(server).update(change)
    assert run("fetch", "plantdoc", "--out", tmp_path / "d").exit_code == 0
    assert server.starts == [0, start]
    assert len(read(tmp_path / "d").samples) == len(NAMES)


@pytest.mark.parametrize("fault", [{"status": 404}, {"body": b"<html>log in</html>"}])
def test_a_bad_answer_is_not_kept(server, tmp_path, fault):
    vars(server).update(fault)
    assert run("fetch", "plantdoc", "--out", tmp_path / "d").exit_code == 1
    vars(server).update(status=200, body=archive())
    assert run("fetch", "plantdoc", "--out", tmp_path / "d").exit_code == 0


def test_a_users_folder_is_refused_before_downloading(server, tmp_path):
    write(tmp_path / "mine.txt", "mine")
    assert run("fetch", "plantdoc", "--out", tmp_path).exit_code == 2
    assert not server.starts


def test_other_datasets_say_where_they_are(server):
    assert "mendeley.com/datasets/bwh3zbpkpv" in run("fetch", "CCMT").stderr
    assert "plantvillage, plantdoc" in run("fetch", "nothing").stderr
