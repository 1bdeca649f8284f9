"""The API on a free loopback port, and ways to call it."""

import http.client
import json
import socket
import threading
from typing import NamedTuple

from field.camera.rigs import PATIENCE_S, picture

from leafedge import load
from leafedge.field.server.server import Server
from leafedge.field.serving.predict_api import PredictApi
from leafedge.formats.bundle import read_bundle
from leafedge.imaging.draw import encode

FORM = {"Content-Type": "multipart/form-data; boundary=cut"}


class Reply(NamedTuple):
    code: int
    json: dict
    headers: http.client.HTTPMessage


def jpeg(colour):
    return encode(picture(colour), "JPEG")


def form(*files, end=b"--cut--\r\n"):
    """Of (name, content) pairs. Without a name, a part is a text field."""
    body = b""
    for name, content in files:
        filename = "" if name is None else f'; filename="{name}"'
        head = f'--cut\r\nContent-Disposition: form-data; name="photo"{filename}\r\n\r\n'
        body += head.encode() + content + b"\r\n"
    return body + end


def call(port, path="/predict", body=None, **headers):
    """A POST if there is a body. Like urllib, it sends all of that before it reads."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    method = "GET" if body is None else "POST"
    connection.request(method, path, body, {"Connection": "close"} | headers)
    with connection.sock as client:
        return reply_to(client)


def connect(port, first_bytes=b""):
    client = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
    client.sendall(first_bytes)
    return client


def begin_upload(port, length, more_headers=""):
    head = f"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n"
    return connect(port, f"{head}{more_headers}\r\n".encode())


def reply_to(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        assert response.headers["Content-Type"] == "application/json"
        return Reply(response.status, json.load(response), response.headers)


class Served:
    """The model stands still while `may_answer` is clear."""

    def __init__(self, bundle, listen="0", token=None, language=None):
        self.predictor, self.may_answer = load(bundle), threading.Event()
        self.may_answer.set()
        predict = self.predictor.predict

        def predict_when_allowed(*arguments, **options):
            self.may_answer.wait()
            return predict(*arguments, **options)

        self.predictor.predict = predict_when_allowed
        self.api = PredictApi(self.predictor, read_bundle(bundle), self.predictor.advice, language)
        self.server = Server(listen, self.api.routes, token, is_api=True)
        self.port = self.server.port

    def close(self):
        self.may_answer.set()
        self.server.close()
        self.api.close()
