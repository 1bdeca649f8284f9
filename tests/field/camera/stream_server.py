"""An IP camera on loopback: python stream_server.py PORT PHOTOS"""

import base64
import contextlib
import itertools
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

PHOTOS = [path.read_bytes() for path in sorted(Path(sys.argv[2]).iterdir())]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"scout:s3cret").decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with contextlib.suppress(OSError):
            for photo in itertools.cycle(PHOTOS):
                head = (
                    f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(photo)}\r\n\r\n"
                )
                self.wfile.write(head.encode() + photo + b"\r\n")
                time.sleep(1 / 30)

    def log_message(self, *arguments):
        pass


server = ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler, bind_and_activate=False)
server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
server.server_bind()
server.server_activate()
print("ready", flush=True)
server.serve_forever()
