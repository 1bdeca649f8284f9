"""The photos in a request: its whole body, base64 in JSON, or the files of a multipart form."""

import base64
import re
from collections.abc import AsyncGenerator
from typing import NamedTuple

import msgspec
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser

from leafedge._support.errors import InputError

MAX_BODY_BYTES, MAX_PHOTOS = 50 * 10**6, 50
_UNNAMED = "photo"
_ADVICE = f"Send 1 to {MAX_PHOTOS} photos as files, and the crop in the address, as ?crop=NAME."
_JSON_ADVICE = (
    f'Send {{"image": BASE64}}, or a list of up to {MAX_PHOTOS}, and the crop and the language in '
    "the address, as ?crop=NAME."
)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=\{)")


class Upload(NamedTuple):
    name: str  # only ever repeated to the client
    data: bytes


class _Message(msgspec.Struct):
    """Other keys, such as a chat's id, are skipped."""

    image: str | list[str] = []
    images: str | list[str] = []
    photo: str | list[str] = []
    photos: str | list[str] = []
    crop: str | None = None
    lang: str | None = None


class _FormParser(MultiPartParser):
    spool_max_size = MAX_BODY_BYTES  # nothing is written to a board's SD card
    is_complete = False  # without the closing boundary, the last photo would be left out

    def on_end(self) -> None:
        self.is_complete = True


async def read_uploads(headers: Headers, body: AsyncGenerator[bytes, None]) -> list[Upload]:
    # No other type is believed: curl, for one, calls every body a web form.
    if not headers.get("content-type", "").lower().startswith("multipart/form-data"):
        data = b"".join([chunk async for chunk in body])
        start = _JSON_START.match(data)
        return _in_json(memoryview(data)[start.end() :]) if start else [Upload(_UNNAMED, data)]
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


def _in_json(data: memoryview) -> list[Upload]:
    try:
        message = msgspec.json.decode(data, type=_Message)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"The JSON cannot be read ({error}). {_JSON_ADVICE}") from error
    if message.crop or message.lang:
        raise InputError(f"`crop` and `lang` are not read from the JSON. {_JSON_ADVICE}")
    fields = message.image, message.images, message.photo, message.photos
    texts = [text for each in fields for text in ([each] if isinstance(each, str) else each)]
    if not 1 <= len(texts) <= MAX_PHOTOS:
        raise InputError(f"The JSON has {len(texts)} photos. {_JSON_ADVICE}")
    names = [f"{_UNNAMED} {n}" for n in range(1, len(texts) + 1)] if texts[1:] else [_UNNAMED]
    return [Upload(name, _from_base64(name, text)) for name, text in zip(names, texts, strict=True)]


def _from_base64(name: str, text: str) -> bytes:
    """Also as a data URL, in lines, without padding or in the alphabet for URLs."""
    letters = "".join(text.rpartition("base64,")[2].split()).rstrip("=")
    try:
        return base64.b64decode(letters + "=" * (-len(letters) % 4), b"-_", validate=True)
    except ValueError as error:
        raise InputError(f"{name}: not base64. Send the photo itself, not its address.") from error
