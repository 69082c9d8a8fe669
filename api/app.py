"""The HTTP application."""

import warnings
from functools import cached_property
from typing import Any

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.types import Receive, Scope, Send

from missionlog.api import openapi, pages
from missionlog.api.calls import Services
from missionlog.api.problems import body_limit, handle_errors, too_large
from missionlog.api.routes import (
    asyncapi,
    audit,
    events,
    files,
    health,
    jobs,
    missions,
    outbound,
    people,
    review,
    schedules,
    steering,
    tenancy,
    uploads,
    workspace,
    workspace_secrets,
)
from missionlog.api.unknown_input import ONLY_KNOWN_QUERY
from missionlog.domain.shared.fields import MAX_BODY_BYTES

# Routes are matched in this order, so the busiest come first.
ROUTERS = (
    jobs.router,
    missions.router,
    steering.router,
    people.router,
    events.router,
    workspace.router,
    tenancy.router,
    workspace_secrets.router,
    files.router,
    review.router,
    uploads.router,
    audit.router,
    outbound.router,
    schedules.router,
)


class _Api(FastAPI):
    @cached_property
    def _document(self) -> dict[str, Any]:
        return openapi.completed(super().openapi())

    def openapi(self) -> dict[str, Any]:
        return self._document

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = next((int(value) for name, value in scope.get("headers", ()) if name == b"content-length"), 0)
        if declared > body_limit(scope):  # Starlette would answer this by itself, and in plain text
            await too_large(scope)(scope, receive, send)
        elif scope.get("raw_path", b"").endswith(b"/") and (last := scope["raw_path"].split(b"/")[-2]):
            await _without_the_slash(last, scope["query_string"])(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def _without_the_slash(last_segment: bytes, query: bytes) -> RedirectResponse:
    """Relative, so that it keeps whatever scheme, host and path prefix a proxy serves missionlog under."""
    target = b"../" + last_segment + (b"?" + query if query else b"")
    return RedirectResponse(target.decode("latin-1"))


def create_app(services: Services, *, with_api: bool = True) -> FastAPI:
    """A process without the `api` role serves only its probes."""
    # FastAPI silences this as it wraps a body's model, but ours are built later, at their first use.
    warnings.filterwarnings("ignore", "The 'alias' attribute", UnsupportedFieldAttributeWarning)
    app = _Api(
        title="missionlog",
        version="1",
        generate_unique_id_function=openapi.operation_id,
        docs_url=None,  # those pages load their scripts from other hosts
        redoc_url=None,
        openapi_url=None,  # served below, as strictly as any other route
        servers=[{"url": "."}],  # where that document is, which may be under a proxy's path prefix
        redirect_slashes=False,  # those redirects would lose the prefix
        max_body_size=MAX_BODY_BYTES,
    )
    app.state.services = services
    handle_errors(app)
    for router in ROUTERS if with_api else ():
        app.router.routes.extend(router.routes)  # `include_router` would build each route a second time
    app.include_router(health.router, dependencies=ONLY_KNOWN_QUERY)
    if with_api:
        app.include_router(asyncapi.router, dependencies=ONLY_KNOWN_QUERY)
        app.add_api_route("/openapi.json", app.openapi, dependencies=ONLY_KNOWN_QUERY, include_in_schema=False)
        pages.mount(app)
    return app
