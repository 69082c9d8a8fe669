"""Probes. They need no token, and tell nothing but up or down."""

from fastapi import APIRouter, Request

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def is_ready(http: Request) -> dict[str, str]:
    """The database answers. Kafka is not asked, as commands and reads go on without it."""
    await http.app.state.services.database.head()
    return {"status": "ok"}
