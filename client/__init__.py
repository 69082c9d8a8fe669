"""The typed Python client."""

from missionlog.client.client import AsyncClient, Client
from missionlog.client.transport import ApiError, Unreachable

__all__ = ["ApiError", "AsyncClient", "Client", "Unreachable"]
