"""missionlog as a server in its own process, and a light way to send it requests."""

import asyncio
import json
import multiprocessing
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cached_property

import orjson
import psutil

from bench import standins
from bench.engines import store_at
from missionlog.app.engine import Engine
from missionlog.app.listening import listen, url_of
from missionlog.app.server import serve_until_signalled
from missionlog.app.settings import ROLES, Settings
from missionlog.client import Client
from tests.support.postgres import Postgres

TOKEN = "bench"
_spawning = multiprocessing.get_context("spawn")


def _serve(settings, roles, step_s, steps, parent):
    """`missionlog serve`, but for the steps."""
    listener = listen("127.0.0.1", 0)
    engine = Engine(Settings(**settings), roles, executors=steps(step_s))
    serve_until_signalled(engine, listener, lambda: parent.send(url_of(listener)))


class Served:
    """Starts at once, so that several can start side by side. `url` waits until it is ready."""

    def __init__(self, settings, roles=ROLES, step_s=0, steps=standins.slowed):
        self._child, parent = _spawning.Pipe()
        self._process = _spawning.Process(
            target=_serve, args=({**settings, "token": TOKEN}, roles, step_s, steps, parent)
        )
        self._process.start()
        self.process, self.roles = psutil.Process(self._process.pid), roles
        parent.close()

    @cached_property
    def url(self):
        return self._child.recv()

    def client(self):
        return Client(self.url, TOKEN)

    def cpu_s(self):
        return sum(self.process.cpu_times()[:2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()


@contextmanager
def new_store(on_postgres=True):
    """The settings of an empty store."""
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if on_postgres else None
        yield store_at(stack.enter_context(tempfile.TemporaryDirectory()), url)


class Refused(RuntimeError):
    def __init__(self, request, answer):
        super().__init__(f"{request} was refused: {answer[:500]}")
        self.problem = orjson.loads(answer)


class Http:
    """Plain keep-alive connections: on two cores, a full HTTP client would take a good share of what is measured."""

    def __init__(self, url, token=TOKEN):
        self._address = url.removeprefix("http://").split(":")
        self._headers = f"Host: bench\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
        self._idle = []

    async def send(self, method, route, body=None):
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection(*self._address)
        content = b"" if body is None else orjson.dumps(body)
        head = f"{method} /v1{route} HTTP/1.1\r\n{self._headers}\r\nContent-Length: {len(content)}\r\n\r\n"
        writer.write(head.encode() + content)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        answer = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        self._idle.append((reader, writer))
        if not head.startswith(b"http/1.1 20"):
            raise Refused(f"{method} {route}", answer)
        return orjson.loads(answer)

    async def until_none_is_active(self):
        while (await self.send("GET", "/missions?view=active&limit=1"))["items"]:
            await asyncio.sleep(0.02)

    async def must_have_satisfied(self, count):
        if (ended := (await self.send("GET", "/stats"))["by_status"]) != {"satisfied": count}:
            raise RuntimeError(f"{count} missions were started, and the views show {ended}.")

    def close(self):
        for _, writer in self._idle:
            writer.close()


def print_figures(figures):
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))
