"""The HTTP application."""

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from missionlog.api import pages
from missionlog.api.calls import Services
from missionlog.api.problems import handle_errors, too_large
from missionlog.api.routes import asyncapi, audit, events, health, jobs, missions, outbound, people, steering, workspace
from missionlog.domain.shared.fields import MAX_BODY_BYTES

# Routes are matched in this order, so the busiest come first.
ROUTERS = (
    jobs.router,
    missions.router,
    steering.router,
    people.router,
    events.router,
    workspace.router,
    audit.router,
    outbound.router,
)


class _Api(FastAPI):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Starlette would answer a declared length that is past the limit by itself, and in plain text."""
        declared = next((int(value) for name, value in scope.get("headers", ()) if name == b"content-length"), 0)
        await (too_large() if declared > MAX_BODY_BYTES else super().__call__)(scope, receive, send)


def create_app(services: Services, *, with_api: bool = True) -> FastAPI:
    """A process without the `api` role serves only its probes."""
    app = _Api(
        title="missionlog",
        version="1",
        docs_url=None,  # those pages load their scripts from other hosts
        redoc_url=None,
        openapi_url="/openapi.json" if with_api else None,
        max_body_size=MAX_BODY_BYTES,
    )
    app.state.services = services
    handle_errors(app)
    for router in ROUTERS if with_api else ():
        app.include_router(router, prefix="/v1")
    app.include_router(health.router)
    if with_api:
        app.include_router(asyncapi.router)
        pages.mount(app)
    return app
