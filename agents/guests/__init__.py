"""Guests: other people's coding agents, run in a job's environment and spoken to over the Agent Client Protocol."""

import asyncio
from importlib import import_module


async def load() -> None:
    """Before a module that speaks the protocol is imported. Its library takes a second, which would stop the loop."""
    await asyncio.to_thread(import_module, "acp")
