"""Figures for Prometheus. Like the probes they need no token, and without one they name no workspace."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from missionlog.api.openapi import TOKEN_IS_OPTIONAL
from missionlog.api.unknown_input import ONLY_KNOWN_QUERY


class PrometheusText(PlainTextResponse):
    media_type = "text/plain; version=0.0.4"


def router(scrape: Callable[[str | None], Awaitable[bytes]]) -> APIRouter:
    routes = APIRouter(tags=["operations"], dependencies=ONLY_KNOWN_QUERY)

    @routes.get("/metrics", response_class=PrometheusText, openapi_extra=TOKEN_IS_OPTIONAL)
    async def metrics(http: Request) -> PrometheusText:
        """This process's counters, and the lags and backlog of the whole cluster.

        With a token that reads the workspace `default`, the figures of each workspace too.
        """
        scheme, _, token = http.headers.get("Authorization", "").partition(" ")
        return PrometheusText(await scrape(token.strip() if scheme.lower() == "bearer" else None))

    return routes
