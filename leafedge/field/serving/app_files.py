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
from leafedge.formats.bundle import BUNDLE_FILE, TEST_PACK_FOLDER, Bundle

_SITE = (PAGE_FILE, SERVICE_WORKER_FILE, WEB_MANIFEST_FILE, LEARNED_TESTS_FILE, APP_FOLDER)


def app_routes(folder: Path, bundle: Bundle) -> list[BaseRoute]:
    """The app has a path of its own. At `/`, a browser's copy would hide a later server's page."""
    files = _AppFiles(folder, {*_SITE, BUNDLE_FILE, TEST_PACK_FOLDER, *bundle.sha256})
    return [Route("/", _open_app), Mount(APP_PATH, GZipMiddleware(files, compresslevel=6))]


async def _open_app(request: Request) -> Response:
    """A static site cannot add the token to its own requests, so a cookie carries it."""
    response = RedirectResponse(APP_PATH)
    if token := request.query_params.get("token"):
        response.set_cookie(TOKEN_COOKIE, token, path=APP_PATH, httponly=True, samesite="lax")
    return response


class _AppFiles(StaticFiles):
    """A bundle's folder may also hold a user's logs and photos, which are never served."""

    def __init__(self, folder: Path, entries: set[str]) -> None:
        super().__init__(directory=folder)
        self._entries = entries

    async def get_response(self, path: str, scope: Scope) -> Response:
        parts = PurePath(path).parts or (PAGE_FILE,)
        if parts[0] not in self._entries or any(part.startswith(".") for part in parts):
            raise HTTPException(404)
        response = await super().get_response(str(PurePath(*parts)), scope)
        response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
        if parts[-1].endswith(".js"):  # on Windows, the system's own table may say text/plain
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response
