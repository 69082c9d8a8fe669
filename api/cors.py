"""Letting pages of other origins call the API. Tokens travel in a header, so no cookie is ever allowed."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp


def allowing(origins: Sequence[str], app: ASGIApp) -> ASGIApp:
    """It wraps the whole application, so that a page can also read a 413 or a 500."""
    if not origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Retry-After", "WWW-Authenticate", "Content-Disposition"],
    )
