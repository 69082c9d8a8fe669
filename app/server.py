"""An engine behind HTTP: in the foreground for `serve`, or on a thread for a command that needs its own."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable

import uvloop
from fastapi import FastAPI

from missionlog.api.app import create_app
from missionlog.api.routes import metrics
from missionlog.app.engine import Engine
from missionlog.app.listening import OnThread, serve
from missionlog.app.metrics import Metrics


def _app_of(engine: Engine) -> FastAPI:
    app = create_app(engine.services(), with_api="api" in engine.roles, for_one_command=engine.is_for_one_command)
    app.include_router(metrics.router(Metrics(engine).scrape))
    return app


def quiet_garbage_collector() -> None:
    """State is many small immutable objects without cycles, which the collector would walk in vain."""
    gc.freeze()
    gc.set_threshold(50_000)


def serve_until_signalled(engine: Engine, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """SIGTERM drains the engine first. Ctrl-C, or a second signal, hands the running jobs back at once."""
    stop = asyncio.Event()
    draining: asyncio.Task[None] | None = None

    def on_signal(number: int) -> None:
        nonlocal draining
        if number == signal.SIGTERM and not draining:
            draining = asyncio.create_task(engine.drain())
            draining.add_done_callback(lambda _: stop.set())
        else:
            stop.set()

    async def main() -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
        await serve(engine, _app_of(engine), listener, stop, ready)

    def ready() -> None:
        quiet_garbage_collector()
        on_ready()

    uvloop.run(main())


class Background(OnThread[Engine]):
    """`with Background(engine) as server:` serves it on a loopback port until the block ends."""

    def __init__(self, engine: Engine, port: int = 0) -> None:
        super().__init__(engine, _app_of(engine), port)
