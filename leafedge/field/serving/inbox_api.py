"""The route by which the browser app sends its findings and labels, one for each request."""

import re
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from leafedge._support.errors import InputError
from leafedge.field.scouting.names import clean_label
from leafedge.field.server.server import APP_PATH, json_response, read_body
from leafedge.field.serving.inbox import Inbox, InboxFullError
from leafedge.formats.scouting import Finding
from leafedge.imaging.boxes import Box
from leafedge.imaging.decode import decode, open_image

MAX_REQUEST_BYTES, MAX_UPLOADS = 3 * 10**6, 32
_MAX_LINE_BYTES, _MAX_SIDE, _MAX_TEXT = 200_000, 2048, 500
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f]")  # which a terminal would act on
_UNREADABLE = ValueError, SyntaxError, OSError, RecursionError, msgspec.DecodeError, InputError

_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _Message(msgspec.Struct):
    """The body's first line. The snapshot follows, unless the inbox is known to have it."""

    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
    finding: Finding
    label: str | None = None
    labelled: _Time | None = None  # without a label, when the last one was taken back


def inbox_route(inbox: Inbox, model_labels: Callable[[], Collection[str]]) -> Route:
    uploads = 0  # only the server's one thread touches it

    async def answer(request: Request) -> Response:
        nonlocal uploads
        if request.method != "POST":
            classes = await run_in_threadpool(inbox.classes)
            return json_response({"inbox": inbox.id, "classes": classes})
        if uploads >= MAX_UPLOADS:
            raise HTTPException(503, "The server is busy. Send it again in a moment.")
        uploads += 1
        try:
            body = await read_body(request, MAX_REQUEST_BYTES)
            label = await run_in_threadpool(_receive, inbox, body, model_labels())
        finally:
            uploads -= 1
        return json_response({"inbox": inbox.id, "label": label})

    return Route(f"{APP_PATH}inbox", answer, methods=["GET", "POST"])


def _receive(inbox: Inbox, body: bytes, model_labels: Collection[str]) -> str | None:
    """Returns the label in the inbox's spelling."""
    line, _, jpeg = body.partition(b"\n")
    try:
        message = _read(line)
        label = message.label or None
        if label and label not in model_labels:
            label = clean_label(label)
        if message.id not in inbox:
            if not jpeg:
                raise HTTPException(409, "The inbox lacks this finding. Send it with its photo.")
            _check_snapshot(jpeg)
    except _UNREADABLE as error:
        raise HTTPException(400, f"The finding cannot be read: {error}") from error
    try:
        inbox.add(message.id, message.finding, jpeg)
        if message.labelled:
            inbox.label(message.id, label, message.labelled)
    except InboxFullError as error:
        raise HTTPException(507, str(error)) from error
    except (InputError, OSError) as error:  # their words have the server's paths
        reason = "The inbox is being reviewed, or cannot be written. Send it again later."
        raise HTTPException(503, reason) from error
    return label


def _read(line: bytes) -> _Message:
    """Refuses what would stop `log` or `survey` from reading the whole log."""
    if len(line) > _MAX_LINE_BYTES:
        raise ValueError(f"its first line is longer than {_MAX_LINE_BYTES:,} bytes")
    message = msgspec.json.decode(line, type=_Message)
    finding = message.finding
    for time in filter(None, (finding.time, message.labelled)):
        if not time.tzinfo or not 1970 <= time.year < 3000:
            raise ValueError(f"{time} has no time zone, or an impossible year")
    parts: list[Finding | Box] = [finding, *(finding.boxes or ())]
    for part in parts:
        if part.status not in ("ok", "unsure", "retake"):
            raise ValueError("its status is unknown")
        for name, value in vars(part).items():
            if isinstance(value, str) and (len(value) > _MAX_TEXT or _CONTROL.search(value)):
                raise ValueError(f"its {name} is too long, or is not one line of text")
    return message


def _check_snapshot(jpeg: bytes) -> None:
    if not jpeg.startswith(b"\xff\xd8") or max(open_image(jpeg).size) > _MAX_SIDE:
        raise ValueError(f"its photo is not a JPEG of at most {_MAX_SIDE} pixels a side")
    decode(jpeg, 1)
