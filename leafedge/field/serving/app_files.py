"""Hosts the browser app of a bundle that was exported with `--target web`."""

from pathlib import Path, PurePath

from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from leafedge.field.server.server import APP_PATH, TOKEN_COOKIE
from leafedge.formats.browser_app import (
    APP_FOLDER,
    LEARNED_TESTS_FILE,
    PAGE_FILE,
    SERVICE_WORKER_FILE,
    WEB_MANIFEST_FILE,
)
from leafedge.formats.bundle import BUNDLE_FILE, TEST_PACK_FOLDER, read_bundle

_SITE = (PAGE_FILE, SERVICE_WORKER_FILE, WEB_MANIFEST_FILE, LEARNED_TESTS_FILE, APP_FOLDER)
_ENTRANCE_FILE = "entrance.js"  # the service worker that opens the app from `/` without a network
_COOKIE_S = 400 * 86400  # the longest that browsers allow


def app_routes(folder: Path) -> list[BaseRoute]:
    """The app has a path of its own. At `/`, a browser's copy would hide a later server's page."""
    files = GZipMiddleware(_AppFiles(folder), compresslevel=6)
    doors = [Route(path, _open_app) for path in ("/", APP_PATH.rstrip("/"))]
    return [*doors, Mount(APP_PATH, files)]


async def _open_app(request: Request) -> Response:
    """A static site cannot add the token to its own requests, so a cookie carries it."""
    response = RedirectResponse(APP_PATH)
    if token := request.query_params.get("token"):
        is_https = request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(
            TOKEN_COOKIE, token, _COOKIE_S, path=APP_PATH, secure=is_https, httponly=True
        )
    return response


class _AppFiles(StaticFiles):
    """A bundle's folder may also hold a user's logs and photos, which are never served."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()  # the working directory may be the one that is replaced
        super().__init__(directory=self._folder)

    async def get_response(self, path: str, scope: Scope) -> Response:
        parts = PurePath(path).parts or (PAGE_FILE,)
        if any(part.startswith(".") for part in parts) or not self._is_public(parts[0]):
            raise HTTPException(404)
        response = await super().get_response(str(PurePath(*parts)), scope)
        response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
        if parts[-1].endswith(".js"):  # on Windows, the system's own table may say text/plain
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        if parts[-1] == _ENTRANCE_FILE:
            response.headers["Service-Worker-Allowed"] = "/"
        return response

    def _is_public(self, entry: str) -> bool:
        """The bundle is read each time, because `adapt` may have replaced it."""
        is_site = entry in (*_SITE, BUNDLE_FILE, TEST_PACK_FOLDER)
        return is_site or entry in read_bundle(self._folder).sha256
