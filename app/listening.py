"""Running an engine behind a port."""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Generic, Self, TypeVar

import uvloop
from fastapi import FastAPI

from missionlog.api import cors
from missionlog.app.core import Core
from missionlog.app.http import serving
from missionlog.domain.shared.errors import Invalid

C = TypeVar("C", bound=Core)
T = TypeVar("T")


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise Invalid(f"cannot listen on {host}:{port}: {error}; choose another with --port") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve(
    engine: Core, app: FastAPI, listener: socket.socket, stop: asyncio.Event, on_ready: Callable[[], None]
) -> None:
    app.state.why_not_ready = engine.why_not_ready
    async with engine, serving(cors.allowing(engine.settings.allowed_origins, app), listener):
        on_ready()
        await stop.wait()
        engine.begin_closing()


class OnThread(Generic[C]):
    """Inside `with`, it serves the app on a loopback port."""

    def __init__(self, engine: C, app: FastAPI, port: int = 0) -> None:
        self.engine, self._app, self.token = engine, app, engine.token
        self._listener = listen("127.0.0.1", port)
        self.url = url_of(self._listener)
        self._stop = asyncio.Event()
        self._ready: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=self._run, name="missionlog-engine", daemon=True)

    def _run(self) -> None:
        def on_ready() -> None:
            self._ready.set_result(asyncio.get_running_loop())

        try:
            uvloop.run(serve(self.engine, self._app, self._listener, self._stop, on_ready))
        except Exception as error:
            if self._ready.done():
                raise
            self._ready.set_exception(error)

    def __enter__(self) -> Self:
        self._thread.start()
        self._ready.result()
        return self

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run something on the engine's loop, which owns its state."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._ready.result()).result()

    def __exit__(self, *_: object) -> None:
        if self._thread.is_alive():
            self._ready.result().call_soon_threadsafe(self._stop.set)
            self._thread.join()
