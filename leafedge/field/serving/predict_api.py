"""The routes of `leafedge serve`. A client sends a photo's bytes, and never a path or a URL."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from leafedge import __version__
from leafedge._support.errors import ImageError, InputError
from leafedge.field.server.server import ANSWER_STYLE, body_chunks, json_response, page_route
from leafedge.field.serving.uploads import MAX_BODY_BYTES, Upload, read_uploads
from leafedge.formats.advice import Advice
from leafedge.formats.bundle import Bundle
from leafedge.formats.model import TASKS, tree_of
from leafedge.runtime.batch import worker_count
from leafedge.runtime.prediction import Prediction, left_out_of
from leafedge.runtime.predictor import Predictor

_PAGE = Path(__file__).with_name("serve.html")
# An upload takes its place in the queue only once it is whole, so slow clients keep nobody out.
# Its bytes count from the first.
MAX_QUEUED, MAX_HELD_BYTES = 32, 4 * MAX_BODY_BYTES
_RETRY_AFTER_S = 1


class PredictApi:
    def __init__(
        self, predictor: Predictor, bundle: Bundle, advice: Advice, language: str | None = None
    ) -> None:
        """`language` is one of the advice's, for the requests that name none with ?lang."""
        self.use(predictor, bundle, advice)
        self._language = language
        self._pool = ThreadPoolExecutor(worker_count(predictor))
        self._queued = self._held_bytes = 0  # only the server's one thread touches these
        openapi = yaml.safe_load(Path(__file__).with_name("openapi.yaml").read_text("utf-8"))
        openapi["info"]["version"] = __version__
        self.routes = [
            Route("/predict", self._predict, methods=["POST"]),
            _document("/health", lambda: {"status": "ok"}),
            _document("/model", lambda: self._described),
            _document("/openapi.json", lambda: openapi),
            page_route(_PAGE, ANSWER_STYLE, _PAGE.with_suffix(".css")),
        ]

    def use(self, predictor: Predictor, bundle: Bundle, advice: Advice) -> None:
        """For the requests that follow."""
        self._predictor, self._advice, self.labels = predictor, advice, predictor.labels
        self._described = _described(predictor, bundle) | {"languages": list(advice.languages)}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def _predict(self, request: Request) -> Response:
        held = 0

        async def counted_body() -> AsyncGenerator[bytes, None]:
            nonlocal held
            async for chunk in body_chunks(request, MAX_BODY_BYTES):
                if self._held_bytes + len(chunk) > MAX_HELD_BYTES:
                    raise _busy()
                held += len(chunk)
                self._held_bytes += len(chunk)
                yield chunk

        try:
            _check_options(request)
            crop, language = request.query_params.get("crop"), self._language_of(request)
            uploads = await read_uploads(request.headers, counted_body())
            answer = await self._answer_in_turn(uploads, crop)
            return json_response(self._advice.added_to(answer, language))
        except InputError as error:
            raise HTTPException(400, str(error)) from error
        finally:
            self._held_bytes -= held

    def _language_of(self, request: Request) -> str | None:
        if lang := request.query_params.get("lang"):
            return self._advice.require(lang, "This model")
        if self._language or not (accepted := request.headers.get("accept-language")):
            return self._language
        return self._advice.match([*_by_preference(accepted), *self._advice.languages])

    async def _answer_in_turn(self, uploads: list[Upload], crop: str | None) -> dict[str, Any]:
        if len(uploads) > 1 and TASKS[self._predictor.task].finds_boxes:
            raise InputError("This model gives boxes, and takes one photo per request.")
        if self._queued >= MAX_QUEUED:
            raise _busy()
        self._queued += 1
        try:
            return await asyncio.wrap_future(self._pool.submit(self._answer, uploads, crop))
        finally:
            self._queued -= 1

    def _answer(self, uploads: list[Upload], crop: str | None) -> dict[str, Any]:
        """What `predict --json` prints, with `--together` for several photos."""
        predictor = self._predictor  # one model for all of them
        leaves = [_leaf(predictor, upload, crop) for upload in uploads]
        if len(leaves) == 1:
            return {"image": uploads[0].name} | leaves[0].to_dict()
        site = predictor.check_site(leaves)
        diagnosis = predictor.combine([leaf.at_site(site) for leaf in leaves], crop=crop)
        names = [upload.name for upload in uploads]
        return {"images": names} | left_out_of(diagnosis, names) | diagnosis.to_dict()


def _leaf(predictor: Predictor, upload: Upload, crop: str | None) -> Prediction:
    try:
        return predictor.predict(upload.data, crop=crop)
    except ImageError as error:  # it may have been the one sick leaf, so none is answered
        raise InputError(f"{upload.name}: {error}") from error


def _check_options(request: Request) -> None:
    """A misspelled or repeated option is refused, because its sender counts on it."""
    names = [name for name, _ in request.query_params.multi_items() if name != "token"]
    if len(set(names) & {"crop", "lang"}) < len(names):
        raise InputError(
            f"/predict takes only ?crop=NAME and ?lang=CODE, and was given: {', '.join(names)}"
        )


def _by_preference(accept_language: str) -> list[str]:
    entries = re.findall(r"([\w-]+)\s*(?:;\s*q=([01](?:\.\d*)?))?", accept_language, re.ASCII)
    weights = {tag: float(weight or 1) for tag, weight in entries}
    return sorted((tag for tag in weights if weights[tag]), key=lambda tag: -weights[tag])


def _busy() -> HTTPException:
    message = "The server is busy. Send the photo again in a moment."
    return HTTPException(503, message, {"Retry-After": str(_RETRY_AFTER_S)})


def _document(path: str, value: Callable[[], object]) -> Route:
    async def get(request: Request) -> Response:
        return json_response(value())

    return Route(path, get)


def _described(predictor: Predictor, bundle: Bundle) -> dict[str, Any]:
    return {
        "name": bundle.origin.name,
        "run_id": bundle.origin.run_id,
        "task": predictor.task,
        "labels": predictor.labels,
        "crops": list(tree_of(predictor.labels)),
        "regions": bundle.origin.regions,
        "synthetic": bundle.origin.synthetic,
        "random_weights": bundle.origin.random_weights,
        "licences": bundle.origin.licences,
        "runtime": predictor.runtime,
    }
