"""Figures for Prometheus. Like the probes they need no token, so they name no workspace and no mission."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from missionlog.api.unknown_input import ONLY_KNOWN_QUERY


class PrometheusText(PlainTextResponse):
    media_type = "text/plain; version=0.0.4"


def router(scrape: Callable[[], Awaitable[bytes]]) -> APIRouter:
    routes = APIRouter(tags=["operations"], dependencies=ONLY_KNOWN_QUERY)

    @routes.get("/metrics", response_class=PrometheusText)
    async def metrics() -> PrometheusText:
        """This process's counters, and the lags and backlog of the whole cluster."""
        return PrometheusText(await scrape())

    return routes
