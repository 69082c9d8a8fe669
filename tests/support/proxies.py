"""Loopback proxies that make the network misbehave in one chosen way."""

import asyncio
import threading
from contextlib import closing, suppress

PRODUCE, FETCH, METADATA, SYNC_GROUP = 0, 1, 3, 14  # Kafka's numbers for these requests


class Proxy:
    """Passes each connection on to a loopback port. Closing it drops them all."""

    def __init__(self, target_port):
        self._target_port, self._loop = target_port, asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._join, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._drop_connections(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _directions(self, from_client, to_client, from_server, to_server):
        """The two coroutines that serve a connection. It is dropped when either ends."""
        raise NotImplementedError

    async def _drop_connections(self):
        self._server.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _join(self, from_client, to_client):
        with closing(to_client), suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target_port)
            with closing(to_server):
                both = list(map(asyncio.create_task, self._directions(from_client, to_client, from_server, to_server)))
                try:
                    await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for direction in both:
                        direction.cancel()
                    await asyncio.gather(*both, return_exceptions=True)


class CommitCutter(Proxy):
    """Stands before PostgreSQL, and drops connections in the middle of a commit until `cut` has reached `owed`."""

    owed = cut = 0

    def _directions(self, from_client, to_client, from_server, to_server):
        is_doomed = False

        async def requests():
            nonlocal is_doomed
            while data := await from_client.read(2**16):
                if self.cut < self.owed and b'"correlation":' in data:  # only an append carries events
                    self.cut += 1
                    if self.cut % 2:
                        return  # the commit never arrives
                    is_doomed = True  # it lands, and its answer is lost
                to_server.write(data)

        async def answers():
            while (data := await from_server.read(2**16)) and not is_doomed:
                to_client.write(data)

        return requests(), answers()


class BrokerProxy(Proxy):
    """Stands before one Kafka broker, and tells clients that the broker is at the port `advertised`.

    `delays` maps a kind of request to the seconds for which each is held back. A change applies to those that wait.
    """

    def __init__(self, kafka):
        super().__init__(int(kafka.bootstrap.rpartition(":")[2]))
        self.bootstrap, self.advertised = f"127.0.0.1:{self.port}", self.port
        self.delays, self.held = {}, 0

    def _directions(self, from_client, to_client, from_server, to_server):
        async def requests():
            while frame := await _frame(from_client):
                kind, arrived = int.from_bytes(frame[4:6]), self._loop.time()
                self.held += kind in self.delays
                while self._loop.time() < arrived + self.delays.get(kind, 0):
                    await asyncio.sleep(0.02)
                to_server.write(frame)

        async def answers():
            while frame := await _frame(from_server):
                to_client.write(frame.replace(_address(self._target_port), _address(self.advertised)))

        return requests(), answers()


async def _frame(reader):
    size = await reader.readexactly(4)
    return size + await reader.readexactly(int.from_bytes(size))


def _address(port):
    return b"127.0.0.1" + port.to_bytes(4)
