"""The dashboard: static files that use only the public API, and so need no token themselves."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

# Resolved, because an editable install is a tree of links, and StaticFiles follows none out of its directory.
DIRECTORY = Path(__file__).resolve().parent / "dashboard"

POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "font", "connect")),
    "img-src 'self' data:",  # an image is fetched with the token, and then shown from memory
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",  # so the browser lets only the sanitiser parse a string as markup
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # revalidated, so that an upgrade never mixes old modules with new
}


class _DashboardFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(HEADERS)
        return response


def mount(app: FastAPI) -> None:
    files = _DashboardFiles(directory=DIRECTORY)
    app.mount("/dashboard", files)

    @app.api_route("/dashboard", methods=["GET", "HEAD"], include_in_schema=False)
    async def to_page() -> Response:
        return RedirectResponse("./")  # relative, so that it keeps a proxy's path prefix

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page(http: Request) -> Response:
        return await files.get_response("index.html", http.scope)
