"""The typed Python client."""

from importlib import import_module
from typing import TYPE_CHECKING

from missionlog.client.transport import ApiError, Unreachable

__all__ = ["ApiError", "AsyncClient", "Client", "Unreachable"]

if TYPE_CHECKING:
    from missionlog.client.client import AsyncClient, Client
else:

    def __getattr__(name):
        """The clients bring every model with them, so they are loaded when they are first named."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("missionlog.client.client"), name)
