"""Probes. They need no token, so they name no path, host or mission."""

from fastapi import APIRouter, HTTPException, Request

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def is_ready(http: Request) -> dict[str, str]:
    """The host is well, the process is not stopping, and the database answers.

    Kafka is not asked, as commands and reads go on without it.
    """
    if cause := await http.app.state.why_not_ready():
        raise HTTPException(503, cause, {"Retry-After": "1"})
    await http.app.state.services.database.head()
    return {"status": "ok"}
