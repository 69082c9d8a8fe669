"""All that this project needs of uvicorn beyond its documented interface. pyproject.toml bounds its version.

`Server.serve` would take the signals, and end the process before the engine has handed its jobs back. It also notices
a stop only at its next tick, which would add up to 0.1 s to every command that starts an engine of its own.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Requests are answered inside the block. At its end, those that are under way get five seconds."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=5,
        timeout_keep_alive=75,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    ticking = asyncio.create_task(_keep_date_current(server))
    try:
        yield
    finally:
        ticking.cancel()
        await _shut_down(server, listener)


async def _keep_date_current(server: uvicorn.Server) -> None:
    """For the Date header. The server's own loop would wake the process ten times as often."""
    while True:
        await server.on_tick(0)
        await asyncio.sleep(1)


async def _shut_down(server: uvicorn.Server, listener: socket.socket) -> None:
    await asyncio.sleep(0.001)  # to notice a client that has just left
    if server.server_state.connections or server.server_state.tasks:
        await server.shutdown([listener])
    else:  # that would sleep for 0.1 s, although there is nothing to wait for
        for accepting in server.servers:
            accepting.close()
        listener.close()
