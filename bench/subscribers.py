"""Throughput on PostgreSQL with no subscriber, and with 500 on the event stream. They run in another process."""

import argparse
import asyncio
import multiprocessing
import time

import httptools
import stringzilla
import uvloop
import zstandard

from bench import standins
from bench.engines import engine_on
from bench.in_process import IN_FLIGHT
from bench.serving import new_store, print_figures
from missionlog.app.server import Background, quiet_garbage_collector

SUBSCRIBERS = 500
# The query and the Accept-Encoding of each run. The Python client asks for zstd, and a browser is sent plain text.
RUNS = {"endings": ("type=MissionEnded", "zstd"), "everything": ("", "zstd"), "everything_plain": ("", "identity")}
ENDING = b'"type":"missionlog.MissionEnded"'


class Subscriber(asyncio.Protocol):
    """Each decompresses all that it is sent, and then only counts endings, to leave the machine to the server."""

    def __init__(self, missions):
        self.left, self._tail, self._take = missions, b"", self.write
        self.connected, self.done = asyncio.Event(), asyncio.Event()
        self.data_received = httptools.HttpResponseParser(self).feed_data

    def on_header(self, name, value):
        if (name, value) == (b"content-encoding", b"zstd"):
            self._take = zstandard.ZstdDecompressor().stream_writer(self).write

    def on_body(self, body):
        self.connected.set()
        self._take(body)

    def write(self, text):
        overlap = len(ENDING) - 1
        self.left -= stringzilla.count(text, ENDING) + (self._tail + text[:overlap]).count(ENDING)
        self._tail = (self._tail + text[-overlap:])[-overlap:]
        if self.left <= 0:
            self.done.set()

    def connection_lost(self, error):
        self.done.set()


async def _subscribe(port, request, missions, parent):
    subscribers = [Subscriber(missions) for _ in range(SUBSCRIBERS)]
    for subscriber in subscribers:
        transport, _ = await asyncio.get_running_loop().create_connection(lambda it=subscriber: it, "127.0.0.1", port)
        transport.write(request)
        await subscriber.connected.wait()
    parent.send("connected")
    for subscriber in subscribers:
        await subscriber.done.wait()
    parent.send(sum(abs(subscriber.left) for subscriber in subscribers))


def subscribe(*arguments):
    uvloop.run(_subscribe(*arguments))


def rate(server, missions):
    started = time.perf_counter()
    server.call(standins.fill(server.engine, missions))
    return missions / (time.perf_counter() - started)


def rate_with_subscribers(server, missions, query, coding):
    """The clock stops when the last subscriber has the last event."""
    headers = f"Host: bench\r\nAuthorization: Bearer {server.token}\r\nAccept-Encoding: {coding}"
    request = f"GET /v1/events/stream?{query} HTTP/1.1\r\n{headers}\r\n\r\n"
    spawning = multiprocessing.get_context("spawn")
    child, parent = spawning.Pipe()
    port = int(server.url.rpartition(":")[2])
    process = spawning.Process(target=subscribe, args=(port, request.encode(), missions, parent), daemon=True)
    process.start()
    parent.close()
    child.recv()
    started = time.perf_counter()
    server.call(standins.fill(server.engine, missions))
    if wrong := child.recv():
        raise RuntimeError(f"{wrong} endings were missed or repeated.")
    seconds = time.perf_counter() - started
    process.join()
    return missions / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    missions = 150 if parser.parse_args().quick else 1000
    with new_store() as store:
        with Background(engine_on(store, 2 * IN_FLIGHT)) as server:
            rate(server, IN_FLIGHT)
            quiet_garbage_collector()
            alone = rate(server, missions)
            figures = {"subscribers": SUBSCRIBERS, "missions_per_s_alone": alone}
            for name, (query, coding) in RUNS.items():
                figures[f"missions_per_s_{name}"] = rate_with_subscribers(server, missions, query, coding)
        print_figures(figures)


if __name__ == "__main__":
    main()
