"""Bodies that are too large or too slow, too many requests, and stopping."""

import re
import select
import signal
import subprocess
from contextlib import ExitStack

from field.camera.rigs import PATIENCE_S, RED, wait_for
from field.serving.clients import FORM, begin_upload, call, connect, form, jpeg, reply_to

from leafedge._support.processes import start_python
from leafedge.field.server import slow_clients
from leafedge.field.serving import predict_api

LIMIT = 50_000_000


def test_a_body_over_50_mb_gets_413_however_it_is_sent(colours, serve):
    port, full = serve(colours).port, jpeg(RED).ljust(LIMIT, b"\0")
    assert call(port, body=full).json["label"] == RED
    for body, headers in (
        (full + b"\0", {}),
        (iter([full, full]), {}),
        (iter([form(("a.jpg", full))]), FORM),
    ):
        reply = call(port, body=body, **headers)
        assert (reply.code, reply.json["status"]) == (413, "error")
    for more_headers in ("", "Expect: 100-continue\r\n"):
        with begin_upload(port, LIMIT + 1, more_headers) as client:
            assert reply_to(client).code == 413  # before any of it is sent


def test_a_full_queue_gets_503_and_all_in_it_are_answered(colours, serve):
    served, photo = serve(colours), jpeg(RED)
    served.may_answer.clear()
    with ExitStack() as stack:
        count = predict_api.MAX_QUEUED
        clients = [stack.enter_context(begin_upload(served.port, len(photo))) for _ in range(count)]
        for client in clients:
            client.sendall(photo)
        wait_for(lambda: served.api._queued == count)
        reply = call(served.port, body=photo)
        assert (reply.code, reply.headers["Retry-After"]) == (503, "1")
        assert call(served.port, "/health").code == 200
        served.may_answer.set()
        assert [reply_to(client).json["label"] for client in clients] == [RED] * count
    assert call(served.port, body=photo).code == 200


def test_unfinished_uploads_take_no_turn_but_their_bytes_count(colours, serve, monkeypatch):
    monkeypatch.setattr(predict_api, "MAX_QUEUED", 1)
    monkeypatch.setattr(predict_api, "MAX_HELD_BYTES", 10**6)
    monkeypatch.setattr(slow_clients, "TIMEOUT_S", PATIENCE_S)
    served, large = serve(colours), jpeg(RED).ljust(600_000, b"\0")
    with begin_upload(served.port, len(large) + 1) as unfinished:
        unfinished.sendall(large)
        wait_for(lambda: served.api._held_bytes == len(large))
        assert [call(served.port, body=body).code for body in (jpeg(RED), large)] == [200, 503]
    wait_for(lambda: call(served.port, body=large).code == 200)


def test_slow_clients_time_out(colours, serve, monkeypatch):
    monkeypatch.setattr(slow_clients, "TIMEOUT_S", 0.5)
    port = serve(colours).port
    with (
        connect(port) as silent,
        connect(port, b"POST /predict HTTP/1.1\r\nHo") as halfway,
        connect(port, b"GET /health HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n") as kept_open,
        begin_upload(port, LIMIT) as stalled,
        begin_upload(port, 2000) as trickling,
    ):
        assert reply_to(kept_open).code == 200
        kept_open.sendall(b"GET /hea")
        stalled.sendall(bytes(10**6))
        while not select.select([trickling], [], [], 0.05)[0]:
            trickling.sendall(b"x")
        assert [reply_to(client).code for client in (trickling, stalled)] == [408, 408]
        assert [client.recv(1) for client in (silent, halfway, kept_open, stalled)] == [b""] * 4


def test_a_steady_upload_and_a_slow_model_do_not_time_out(colours, serve, monkeypatch):
    monkeypatch.setattr(slow_clients, "TIMEOUT_S", 1)
    served = serve(colours)
    served.may_answer.clear()
    pieces = [jpeg(RED), *[bytes(8000)] * 15]
    with begin_upload(served.port, sum(map(len, pieces))) as client:
        for piece in pieces:
            client.sendall(piece)
            assert not select.select([client], [], [], 0.1)[0]
        assert not select.select([client], [], [], 1.2)[0]
        served.may_answer.set()
        assert reply_to(client).json["label"] == RED


def is_refused(port):
    try:
        connect(port).close()
    except ConnectionError:
        return True
    return False


def test_the_command_needs_no_torch_and_finishes_what_it_began(colours, monkeypatch):
    monkeypatch.setenv("LEAFEDGE_TOKEN", "s3cret")
    code = "import sys; sys.modules['torch'] = None; import leafedge.cli.main as cli; cli.main()"
    command = ["-c", code, "serve", str(colours), "--listen", "0"]
    headers, photo = "Authorization: Bearer s3cret\r\nExpect: 100-continue\r\n", jpeg(RED)
    with start_python(*command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/$", process.stderr.readline())[1])
            assert call(port, "/health").code == 401
            with connect(port), begin_upload(port, len(photo), headers) as client:
                assert b"100 Continue" in client.recv(100)
                process.send_signal(signal.SIGTERM)
                wait_for(lambda: is_refused(port))
                client.sendall(photo)
                assert reply_to(client).json["label"] == RED
                assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()
        assert not re.search("s3cret|Traceback", process.stderr.read())
