"""A mission's files, and what it changed in them."""

from missionlog.api.calls import token_router

router = token_router(tags=["files"])
