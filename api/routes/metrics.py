"""Figures for Prometheus. Like the probes they need no token, so they name no workspace and no mission."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse


class Exposition(PlainTextResponse):
    media_type = "text/plain; version=0.0.4"


def router(scrape: Callable[[], Awaitable[bytes]]) -> APIRouter:
    routes = APIRouter(tags=["operations"])

    @routes.get("/metrics", response_class=Exposition)
    async def metrics() -> Exposition:
        """This process's counters, and the lags and backlog of the whole cluster."""
        return Exposition(await scrape())

    return routes
