"""The review page. A request names a photo by its id, and never by a path."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from leafedge._support.errors import ImageError, InputError
from leafedge.field.review.labelling import Photo, Review
from leafedge.field.server.server import json_response, page_route, read_body
from leafedge.formats.scouting import Finding
from leafedge.imaging.decode import decode
from leafedge.imaging.draw import encode
from leafedge.runtime.prediction import Prediction, sureness

_PAGE = Path(__file__).with_name("review.html")
_PICTURE_SIDE, _THUMBNAIL_SIDE = 1600, 320
_PAGE_LENGTH = 30  # thumbnails
_MAX_BODY_BYTES = 4096
_FILTERS: dict[str, Callable[[Photo], object]] = {
    "all": lambda photo: True,
    "ok": lambda photo: (answer := photo.finding or photo.prediction) and answer.status == "ok",
    "labelled": lambda photo: photo.label,
    "skipped": lambda photo: photo.skipped,
}


class _Choice(msgspec.Struct, forbid_unknown_fields=True):
    label: str | None
    skipped: bool = False


class ReviewPage:
    def __init__(self, review: Review, next_command: str) -> None:
        self._review, self._next_command = review, next_command
        self._run = secrets.token_hex(4)
        self.routes = [
            page_route(_PAGE, _PAGE.with_suffix(".css")),
            Route("/next", self._next),
            Route("/photos", self._list),
            Route("/photos/{id}", self._one),
            Route("/photos/{id}/picture", self._picture),
            Route("/photos/{id}/thumbnail", self._thumbnail),
            Route("/photos/{id}/label", self._label, methods=["PUT"]),
        ]

    def _next(self, request: Request) -> Response:
        return self._state(self._review.next_photo())

    def _one(self, request: Request) -> Response:
        self._review.examine(photo := self._photo(request))
        return self._state(photo)

    def _list(self, request: Request) -> Response:
        try:
            wanted = _FILTERS[request.query_params.get("show", "all")]
            start = max(0, int(request.query_params.get("start", 0)))
        except (KeyError, ValueError) as error:
            message = f"`show` must be one of {', '.join(_FILTERS)}, and `start` must be a number."
            raise HTTPException(400, message) from error
        photos = [p for p in self._review.photos.values() if wanted(p) and not p.is_unreadable]
        photos.sort(key=lambda photo: photo.name)
        page = photos[start : start + _PAGE_LENGTH]
        return json_response({"photos": list(map(_described, page)), "total": len(photos)})

    def _picture(self, request: Request, side: int = _PICTURE_SIDE) -> Response:
        """Encoded anew, so that it is upright and small, and holds no GPS tag."""
        try:
            image = decode(self._review.path_of(self._photo(request)), side).pixels
        except ImageError as error:
            raise HTTPException(404, f"This photo cannot be shown: {error}") from error
        image.thumbnail((side, side))
        return Response(encode(image, "JPEG", quality=90), media_type="image/jpeg")

    def _thumbnail(self, request: Request) -> Response:
        return self._picture(request, _THUMBNAIL_SIDE)

    async def _label(self, request: Request) -> Response:
        photo, body = self._photo(request), await read_body(request, _MAX_BODY_BYTES)
        try:
            choice = msgspec.json.decode(body, type=_Choice)
            await run_in_threadpool(self._review.decide, photo, choice.label, choice.skipped)
        except (msgspec.DecodeError, UnicodeDecodeError, InputError) as error:
            raise HTTPException(400, str(error)) from error
        except OSError as error:
            raise HTTPException(507, f"{error.strerror}.") from error
        return json_response(_described(photo))

    def _photo(self, request: Request) -> Photo:
        if photo := self._review.photos.get(request.path_params["id"]):
            return photo
        raise HTTPException(404, "This review has no such photo. Reload the page.")

    def _state(self, photo: Photo | None) -> Response:
        review, counts = self._review, self._review.counts()
        seen, to_see = review.progress()
        state = {
            "run": self._run,
            "photo": photo and _described(photo),
            "crop": review.crop,
            "classes": [{"label": label, "count": counts[label]} for label in review.classes()],
            "waiting": sum(each.is_waiting for each in review.photos.values()),
            "model": {"seen": seen, "total": to_see},
            "command": self._next_command,
        }
        return json_response(state)


def _described(photo: Photo) -> dict[str, Any]:
    return {
        "id": photo.id,
        "name": photo.name,
        "label": photo.label,
        "skipped": photo.skipped,
        "predicted": _answer(photo.answer),
        "logged": _answer(photo.finding),
    }


def _answer(answer: Prediction | Finding | None) -> dict[str, str] | None:
    if not answer or not answer.label:
        return None
    confidence = sureness(answer.confidence)
    return {"status": answer.status, "label": answer.label, "confidence": confidence}
