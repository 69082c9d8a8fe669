"""The earlier home of `Block`, which is now in `provider`."""

from missionlog.agents.providers.provider import Block

__all__ = ["Block"]
