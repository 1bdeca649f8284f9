"""Time limits on a request's headers and body, for which uvicorn has none."""

import asyncio
from contextlib import suppress
from time import monotonic

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

TIMEOUT_S = 15
MIN_BYTES_PER_S = 4000  # which a 2G link can keep up
_DISCARD_FOR_S = 60


class HeaderTimeoutProtocol(H11Protocol):
    """Closes a connection that takes too long to begin its next request."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(TIMEOUT_S, self._close_if_idle)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(TIMEOUT_S, self._close_if_idle)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class BodyTimeout:
    """Answers 408 to a body that stalls or trickles, and sees that a refusal reaches its client."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = _Upload(Headers(scope=scope), receive, send)
        await self._app(scope, upload.receive, upload.send)


class _Upload:
    def __init__(self, headers: Headers, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._has_more = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        self._deadline = monotonic() + TIMEOUT_S

    async def receive(self) -> Message:
        if not self._has_more:
            return await self._receive()
        try:
            message = await asyncio.wait_for(self._receive(), self._deadline - monotonic())
        except asyncio.TimeoutError as error:
            raise HTTPException(408, "The request arrived too slowly. Send it again.") from error
        earned_s = len(message.get("body", b"")) / MIN_BYTES_PER_S
        self._deadline = min(self._deadline + earned_s, monotonic() + TIMEOUT_S)
        self._has_more = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        if self._has_more and message["type"] == "http.response.start":
            MutableHeaders(scope=message)["Connection"] = "close"
        elif self._has_more and not message.get("more_body"):
            # Most clients read nothing until they have sent everything. Closing now would reset
            # the connection, and they would never see why.
            await self._send({**message, "more_body": True})
            with suppress(HTTPException, asyncio.TimeoutError):
                await asyncio.wait_for(self._discard_rest(), _DISCARD_FOR_S)
            message = {"type": "http.response.body"}
        await self._send(message)

    async def _discard_rest(self) -> None:
        while self._has_more:
            await self.receive()
