"""The photos in a request: its whole body, or the files of a multipart form."""

from collections.abc import AsyncGenerator
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser

from leafedge._support.errors import InputError

MAX_BODY_BYTES, MAX_PHOTOS = 50 * 10**6, 50
_UNNAMED = "photo"
_ADVICE = f"Send 1 to {MAX_PHOTOS} photos as files, and the crop in the address, as ?crop=NAME."


class Upload(NamedTuple):
    name: str  # only ever repeated to the client
    data: bytes


class _FormParser(MultiPartParser):
    spool_max_size = MAX_BODY_BYTES  # nothing is written to a board's SD card
    is_complete = False  # without the closing boundary, the last photo would be left out

    def on_end(self) -> None:
        self.is_complete = True


async def read_uploads(headers: Headers, body: AsyncGenerator[bytes, None]) -> list[Upload]:
    # No other type is believed: curl, for one, calls every body a web form.
    if not headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return [Upload(_UNNAMED, b"".join([chunk async for chunk in body]))]
    parser = _FormParser(headers, body, max_files=MAX_PHOTOS)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        cause = str(error).rstrip(".")
        raise InputError(f"The form cannot be read ({cause}). {_ADVICE}") from error
    uploads = []
    for field, value in form.multi_items():
        if isinstance(value, str):
            raise InputError(f"The form's field {field} is text, not a file. {_ADVICE}")
        with value.file as file:
            uploads.append(Upload(value.filename or _UNNAMED, file.read()))
    if not (uploads and parser.is_complete):
        raise InputError(f"The form is empty or cut short. {_ADVICE}")
    return uploads
