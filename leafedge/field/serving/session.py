"""One run of `leafedge serve`: a model behind the HTTP API."""

import logging
from contextlib import closing, suppress
from pathlib import Path

from leafedge.field.server.server import Server
from leafedge.field.serving.app_files import app_routes
from leafedge.field.serving.predict_api import PredictApi
from leafedge.formats.browser_app import has_browser_app
from leafedge.runtime.loader import open_bundle
from leafedge.runtime.options import AnswerOptions
from leafedge.runtime.resolving import resolve_bundle

log = logging.getLogger(__name__)


def run_server(
    bundle: Path,
    *,
    listen: str,
    token: str | None,
    lang: str | None,
    answering: AnswerOptions,
    precision: str | None,
    threads: int | None,
) -> None:
    """Until KeyboardInterrupt, and then until the requests in flight are answered."""
    resolved = resolve_bundle(bundle)
    predictor = open_bundle(resolved, precision, threads, answering)
    folder, description, advice = resolved.folder, resolved.description, predictor.advice
    language = advice.require(lang, bundle) if lang else None
    app = app_routes(folder, description) if has_browser_app(folder) else []
    with (
        suppress(KeyboardInterrupt),
        closing(PredictApi(predictor, description, advice, language)) as api,
        closing(Server(listen, [*app, *api.routes], token, is_api=True)) as server,
    ):
        log.info(f"Serving {bundle} at {server.url}")
        if server.token:
            given = server.token if token is None else "TOKEN"
            log.info(f"Programs must send the header `Authorization: Bearer {given}`.")
        if app:
            log.info("In a browser, that address opens the bundle's app.")
        log.info("POST photos to /predict. Press Ctrl-C to stop.")
        server.wait()
