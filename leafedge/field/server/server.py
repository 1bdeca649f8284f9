"""The one web server: where it listens, whom it answers, and how a page is put together."""

import ipaddress
import json
import re
import secrets
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from string import Template

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leafedge._support.errors import InputError, first_line
from leafedge.field.server.slow_clients import BodyTimeout, HeaderTimeoutProtocol

APP_PATH, TOKEN_COOKIE = "/app/", "leafedge_token"  # of the browser app
ANSWER_STYLE = Path(__file__).with_name("answer.css")  # of the pages that show an answer
_ADDRESS = re.compile(r"(?:([\w.-]+):)?([0-9]{1,5})")
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d+){3})(:\d+)?")
_TOKEN = re.compile(r"[!-~]+")  # what a header can carry
# For the requests in flight when it stops. An API may have a queue of photos to work through.
_PAGE_FINISH_S, _API_FINISH_S = 5, 80
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, some browsers hide our own Origin too
    "X-Content-Type-Options": "nosniff",
}
_POLICY = (
    "default-src 'none'; img-src 'self' data:; connect-src 'self'; style-src 'nonce-{0}'; "
    "script-src 'nonce-{0}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Server:
    """Serves `routes` on a thread until it is closed.

    Any address but loopback needs a token, which is made up unless `token` gives one.
    An API's refusals are JSON, and a page's are text.
    """

    def __init__(
        self,
        address: str,
        routes: Sequence[BaseRoute],
        token: str | None = None,
        is_api: bool = False,
    ) -> None:
        if token is not None and not _TOKEN.fullmatch(token):
            raise InputError("a token may contain only ASCII letters, digits and punctuation")
        self._host, listener = _listen(address)
        self.port = listener.getsockname()[1]
        is_private = ipaddress.ip_address(self._host).is_loopback
        self._own_token = None if token or is_private else secrets.token_urlsafe(12)
        self.token = token or self._own_token
        handlers = dict.fromkeys((HTTPException, Exception), _json_error) if is_api else {}
        app = Starlette(routes=list(routes), exception_handlers=handlers)
        config = uvicorn.Config(
            BodyTimeout(_Guard(app, self.token, is_api)),
            loop="asyncio",  # and not whatever else a board's system packages hold
            http=HeaderTimeoutProtocol,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_config=None,
            log_level="error",
            access_log=False,  # a request's address holds the token
            timeout_graceful_shutdown=_API_FINISH_S if is_api else _PAGE_FINISH_S,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    @property
    def url(self) -> str:
        """It is printed, so it never holds a token that outlives this run."""
        host = _own_address() if self._host == "0.0.0.0" else self._host
        query = f"?token={self._own_token}" if self._own_token else ""
        return f"http://{host}:{self.port}/{query}"

    def wait(self, each_second: Callable[[], None] = lambda: None) -> None:
        """Until KeyboardInterrupt."""
        while self._thread.is_alive():
            each_second()
            time.sleep(1)  # after an interrupted join, `close` would not wait for the thread

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()


def page_route(template: Path, *styles: Path) -> Route:
    """`/`, as one document with its styles and the script of its name: no other request is made."""

    def page(request: Request) -> HTMLResponse:
        html, script = (file.read_text("utf-8") for file in (template, template.with_suffix(".js")))
        style = "".join(file.read_text("utf-8") for file in styles)
        nonce = secrets.token_urlsafe()
        text = Template(html).substitute(style=style, script=script, nonce=nonce)
        return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY.format(nonce)})

    return Route("/", page)


def json_response(value: object, status: int = 200) -> Response:
    """In ASCII, which can also carry a file's name that is not UTF-8."""
    return Response(json.dumps(value), status, media_type="application/json")


def _json_error(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):  # uvicorn still logs its traceback
        error = HTTPException(500, first_line(error))
    response = json_response({"status": "error", "error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


async def body_chunks(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    too_large = f"A request can have at most {max_bytes:,} bytes."
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise HTTPException(413, too_large)
    received = 0
    try:
        async for chunk in request.stream():
            received += len(chunk)
            if received > max_bytes:
                raise HTTPException(413, too_large)
            yield chunk
    except ClientDisconnect as error:  # a phone that left the Wi-Fi is no fault
        raise HTTPException(400, "The request was cut short.") from error


async def read_body(request: Request, max_bytes: int) -> bytes:
    return b"".join([chunk async for chunk in body_chunks(request, max_bytes)])


class _Guard:
    def __init__(self, app: ASGIApp, token: str | None, is_api: bool) -> None:
        self._app, self._token, self._is_api = app, token, is_api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request, app = Request(scope), self._app
        if refusal := self._refusal(request):
            for_page = PlainTextResponse("Open the address that leafedge printed.", 403)
            app = _json_error(request, refusal) if self._is_api else for_page
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> HTTPException | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # A browser names the site whose page sends a request. No other site's may send one.
        if origin is not None and origin.partition("://")[2] != host:
            return HTTPException(403, "Requests from pages on other websites are not allowed.")
        if self._token and not secrets.compare_digest(_token_of(request), self._token.encode()):
            message = "Send this server's token in the header `Authorization: Bearer TOKEN`."
            return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        # Another site could point its own name at 127.0.0.1, and so pass as this one.
        if not self._token and not _LOOPBACK_HOST.fullmatch(host):
            return HTTPException(
                403, "Connect to this server as 127.0.0.1, or start it with --token."
            )
        return None


def _token_of(request: Request) -> bytes:
    """A program sends it in a header. A browser that opens a page has only the address."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        is_app = request.scope["path"].startswith(APP_PATH)
        cookie = request.cookies.get(TOKEN_COOKIE, "") if is_app else ""
        token = request.query_params.get("token", cookie)
    return token.strip().encode()


def _listen(address: str) -> tuple[str, socket.socket]:
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[2]) > 65535:
        raise InputError(f"--listen takes PORT or HOST:PORT, such as 0.0.0.0:8000, not {address}")
    try:
        host = socket.gethostbyname(match[1] or "127.0.0.1")
        listener = socket.create_server((host, int(match[2])))
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot serve on {address} ({error}). Choose another address with --listen."
        ) from error
    # asyncio leaves this off on a socket that it did not make, and each answer then waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return host, listener


def _own_address() -> str:
    """How a phone on the same network reaches this machine, by multicast DNS."""
    return socket.gethostname().partition(".")[0] + ".local"
