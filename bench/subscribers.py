"""Throughput on PostgreSQL with no subscriber, and with 500 on the event stream. They run in another process."""

import argparse
import asyncio
import multiprocessing
import time

import uvloop

from bench import standins
from bench.engines import engine_on
from bench.in_process import IN_FLIGHT
from bench.serving import new_store, print_figures
from missionlog.app.server import Background, quiet_garbage_collector

SUBSCRIBERS = 500
QUERIES = {"endings": "type=MissionEnded", "everything": ""}
ENDING = b'"type":"missionlog.MissionEnded"'


class Subscriber(asyncio.BufferedProtocol):
    """It only counts endings, in a buffer that all share, so that the subscribers leave the machine to the server."""

    buffer = bytearray(2**20)

    def __init__(self, missions):
        self.left, self._tail = missions, b""
        self.connected, self.done = asyncio.Event(), asyncio.Event()

    def get_buffer(self, size_hint):
        self.buffer[: len(self._tail)] = self._tail
        return memoryview(self.buffer)[len(self._tail) :]

    def buffer_updated(self, size):
        self.connected.set()
        end = len(self._tail) + size
        self.left -= self.buffer.count(ENDING, 0, end)
        self._tail = bytes(self.buffer[max(0, end + 1 - len(ENDING)) : end])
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


def rate_with_subscribers(server, missions, query):
    """The clock stops when the last subscriber has the last event."""
    request = f"GET /v1/events/stream?{query} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {server.token}\r\n\r\n"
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
            for name, query in QUERIES.items():
                figures[f"missions_per_s_{name}"] = rate_with_subscribers(server, missions, query)
        print_figures(figures)


if __name__ == "__main__":
    main()
