"""An engine behind HTTP: in the foreground for `serve`, or on a thread for a command that needs its own."""

import asyncio
import gc
import signal
import socket
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Self, TypeVar

import uvloop

from missionlog.api import cors
from missionlog.api.app import create_app
from missionlog.api.calls import Services
from missionlog.api.routes import metrics
from missionlog.app.engine import Engine
from missionlog.app.http import serving
from missionlog.app.metrics import Metrics
from missionlog.domain.shared.errors import Invalid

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


def services_of(engine: Engine) -> Services:
    return Services(
        home=engine.settings.home,
        database=engine.database,
        repository=engine.repository,
        follower=engine.follower,
        writer=engine.writer,
        projector=engine.projector,
        missions=engine.missions,
        starts=engine.starts,
        forks=engine.forks,
        conversations=engine.conversations,
        workspaces=engine.workspaces,
        quotas=engine.missions.quotas,
        jobs=engine.jobs,
        external_queues=engine.external_queues,
        directories=engine.directories,
        eraser=engine.eraser,
        open_files=engine.directories.open,
        catch_up=lambda: engine.log_wakeups.catch_up(engine.projector),
        closing=engine.closing,
    )


async def serve(engine: Engine, listener: socket.socket, stop: asyncio.Event, on_ready: Callable[[], None]) -> None:
    app = create_app(services_of(engine), with_api="api" in engine.roles)
    app.include_router(metrics.router(Metrics(engine).scrape))
    app.state.why_not_ready = engine.why_not_ready
    async with engine, serving(cors.allowing(engine.settings.allowed_origins, app), listener):
        on_ready()
        await stop.wait()
        engine.begin_closing()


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
        await serve(engine, listener, stop, ready)

    def ready() -> None:
        quiet_garbage_collector()
        on_ready()

    uvloop.run(main())


class Background:
    """`with Background(engine) as server:` serves it on a loopback port until the block ends."""

    def __init__(self, engine: Engine, port: int = 0) -> None:
        self.engine, self.token = engine, engine.token
        self._listener = listen("127.0.0.1", port)
        self.url = url_of(self._listener)
        self._stop = asyncio.Event()
        self._ready: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=self._run, name="missionlog-engine", daemon=True)

    def _run(self) -> None:
        try:
            uvloop.run(
                serve(
                    self.engine, self._listener, self._stop, lambda: self._ready.set_result(asyncio.get_running_loop())
                )
            )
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
