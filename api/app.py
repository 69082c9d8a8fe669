"""The HTTP application."""

import warnings
from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from missionlog.api import openapi
from missionlog.api.calls import Services
from missionlog.api.problems import body_limit, handle_errors, too_large
from missionlog.api.unknown_input import ONLY_KNOWN_QUERY
from missionlog.domain.shared.fields import MAX_BODY_BYTES

# The modules of api/routes/ that need a token. Routes are matched in this order, so the busiest come first.
ROUTERS = (
    "missions",
    "jobs",
    "steering",
    "people",
    "workspace",
    "events",
    "tenancy",
    "workspace_secrets",
    "files",
    "review",
    "uploads",
    "audit",
    "outbound",
    "schedules",
)


class _Api(FastAPI):
    routes_to_add: list[Callable[[], None]]

    def add_routes(self, until: Scope | None = None) -> None:
        """All that are left, or only until one of them serves that request."""
        while self.routes_to_add:
            if until and any(route.matches(until)[0] is Match.FULL for route in self.routes):
                return
            self.routes_to_add[0]()
            del self.routes_to_add[0]

    @cached_property
    def _document(self) -> dict[str, Any]:
        self.add_routes()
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
            self.add_routes(until=scope)
            await super().__call__(scope, receive, send)


def _without_the_slash(last_segment: bytes, query: bytes) -> RedirectResponse:
    """Relative, so that it keeps whatever scheme, host and path prefix a proxy serves missionlog under."""
    target = b"../" + last_segment + (b"?" + query if query else b"")
    return RedirectResponse(target.decode("latin-1"))


def create_app(services: Services, *, with_api: bool = True, for_one_command: bool = False) -> FastAPI:
    """A process without the `api` role serves only its probes.

    Making every route takes longer than most commands, so an engine `for_one_command` makes each when it is needed.
    """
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
    handle_errors(app, for_one_command)
    app.routes_to_add = [partial(_add_with_token, app, module) for module in ROUTERS if with_api]
    app.routes_to_add.append(partial(_add_public, app, with_api))
    if not for_one_command:
        app.add_routes()
    return app


def _add_with_token(app: FastAPI, module: str) -> None:
    router = import_module(f"missionlog.api.routes.{module}").router
    app.router.routes.extend(router.routes)  # `include_router` would build each route a second time


def _add_public(app: FastAPI, with_api: bool) -> None:
    from missionlog.api import pages
    from missionlog.api.routes import asyncapi, health

    app.include_router(health.router, dependencies=ONLY_KNOWN_QUERY)
    if with_api:
        app.include_router(asyncapi.router, dependencies=ONLY_KNOWN_QUERY)
        app.add_api_route("/openapi.json", app.openapi, dependencies=ONLY_KNOWN_QUERY, include_in_schema=False)
        pages.mount(app)
