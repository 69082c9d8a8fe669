"""The way out of a job's sandbox: a loopback port inside it, on which the engine answers as a proxy.

A guest finds its gateway on the same port.
"""

import asyncio
import os
import socket
from collections.abc import Coroutine, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import h11

from missionlog.agents.environment.scratch import Scratch
from missionlog.agents.job import Job
from missionlog.agents.network import proxy
from missionlog.commands.handlers.consequences import change
from missionlog.domain.mission.hosts import HostAndPort, parse_host
from missionlog.domain.mission.rules import network
from missionlog.domain.mission.state.mission import Mission

PORT = 28_913  # in a sandbox's own network: below the ports that Linux hands out, and no well-known program's
MOST_CONNECTIONS = 128  # at a time. Each takes two of the engine's file descriptors
MOST_TOLD = 10  # refused hosts, after one command
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LISTENER = Path(__file__).resolve().with_name("listener.py")
_SOCKET_INSIDE, _LISTENER_INSIDE = "/.missionlog/way-out", "/.missionlog/listener.py"


class WayOut:
    """It opens nothing until it is used. Where commands are on the host's network, there is no proxy."""

    def __init__(self, job: Job, data: Path, *, has_own_network: bool) -> None:
        self._job, self._data, self._has_own_network = job, data, has_own_network
        self._unix: tuple[Scratch, socket.socket] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._refused: dict[str, str] = {}  # why, by host, since the last report
        self._gateway: proxy.OwnService | None = None
        self._guest_hosts: Sequence[str] = ()

    def open_for_guest(self, gateway: proxy.OwnService | None, hosts: Sequence[str]) -> str:
        """Until `close`. It gives the gateway's address, as the guest must use it."""
        self._gateway, self._guest_hosts = gateway, hosts
        if self._has_own_network or not gateway:
            return f"http://127.0.0.1:{PORT}"
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setblocking(False)
        self._start(self._accept(listener)).add_done_callback(lambda _: listener.close())
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def _hosts_of(self, mission: Mission) -> list[str]:
        return [*mission.allowed_hosts, *self._guest_hosts]

    @property
    def is_in_sandbox(self) -> bool:
        """A task always has it, so that a refused host is named. A check has it only if there is a host to reach."""
        job = self._job
        return self._has_own_network and bool(job.lease.task or self._hosts_of(job.mission) or self._gateway)

    def variables(self) -> dict[str, str]:
        """What leads programs to the proxy. A loopback name is the sandbox's own, unless it is listed."""
        if not self.is_in_sandbox:
            return {}
        listed = {parse_host(host).name for host in self._hosts_of(self._job.mission)}
        url, direct = f"http://127.0.0.1:{PORT}", ",".join(name for name in _LOOPBACK if name not in listed)
        if self._gateway and "127.0.0.1" in listed:
            direct += f",127.0.0.1:{PORT}"
        lower = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        for_node = {"NODE_USE_ENV_PROXY": "1"} if listed else {}
        return lower | {name.upper(): value for name, value in lower.items()} | for_node

    def for_sandbox(self, python: Path) -> tuple[list[str], list[str]]:
        """For one sandbox that is about to start: bubblewrap's options, and what goes before its program."""
        if not self.is_in_sandbox:
            return [], []
        assert not self._unix, "a job's sandboxes follow one another"
        self._unix = self._open_unix_socket()
        mounts = ["--ro-bind", str(self._unix[0].path / "socket"), _SOCKET_INSIDE]
        mounts += ["--ro-bind", str(_LISTENER), _LISTENER_INSIDE]
        return mounts, [str(python), "-I", "-S", _LISTENER_INSIDE, _SOCKET_INSIDE, str(PORT)]

    async def report_refusals(self) -> list[str]:
        """Puts the hosts refused since the last call in the feed, and gives lines for whoever ran the command."""
        refused, self._refused = self._refused, {}
        if refused and network.note_refusals(self._job.mission, refused):
            await self._job.commit(
                lambda tx: change(tx, self._job.stream, partial(network.note_refusals, reasons=refused))
            )
        lines = [f"The sandbox may not reach {host}, as {reason}." for host, reason in refused.items()]
        more = ["More hosts were refused."] if len(lines) > MOST_TOLD else []
        remedy = f"A person can allow a host with `missionlog allow-host {self._job.mission.id} HOST`."
        return [*lines[:MOST_TOLD], *more, remedy] if lines else []

    async def close(self) -> None:
        """Once the sandbox has ended. The next one opens it again."""
        tasks, self._gateway, self._guest_hosts = list(self._tasks), None, ()
        for task in tasks:
            task.cancel()
        if self._unix:
            (scratch, unix), self._unix = self._unix, None
            asyncio.get_running_loop().remove_reader(unix)
            unix.close()
            await asyncio.to_thread(scratch.remove)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _open_unix_socket(self) -> tuple[Scratch, socket.socket]:
        scratch, unix = Scratch(self._data), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        folder = os.open(scratch.path, os.O_RDONLY)
        try:
            unix.bind(f"/proc/self/fd/{folder}/socket")  # its real path may be longer than a socket's can be
        finally:
            os.close(folder)
        unix.setblocking(False)
        asyncio.get_running_loop().add_reader(unix, self._take_port, unix)
        return scratch, unix

    def _take_port(self, unix: socket.socket) -> None:
        """Only the first message is read, which is sent before any command runs."""
        asyncio.get_running_loop().remove_reader(unix)
        for descriptor in socket.recv_fds(unix, 1, 1)[1]:
            listener = socket.socket(fileno=descriptor)
            listener.set_inheritable(False)
            listener.setblocking(False)
            self._start(self._accept(listener))

    async def _accept(self, listener: socket.socket) -> None:
        room = asyncio.Semaphore(MOST_CONNECTIONS)  # further connections wait in the kernel
        with listener:
            while await room.acquire():
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._start(self._answer(connection)).add_done_callback(lambda _: room.release())

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _answer(self, connection: socket.socket) -> None:
        with suppress(OSError, h11.RemoteProtocolError):  # the command has hung up, or does not speak HTTP
            reader, writer = await asyncio.open_connection(sock=connection)
            with closing(writer):
                await proxy.answer((reader, writer), self._reach, self._gateway)

    async def _reach(self, host: HostAndPort) -> proxy.Streams:
        if not self._has_own_network:  # any user of this machine can connect to the port
            raise ValueError("this is no proxy")
        try:
            checked = await proxy.allowed_addresses(host, self._hosts_of(self._job.mission))
        except proxy.NotAllowed:
            checked = await self._check_again(host)
        return await proxy.connect(checked, host.port)

    async def _check_again(self, host: HostAndPort) -> list[str]:
        """A person may have allowed it since the job last heard of its mission."""
        try:
            return await proxy.allowed_addresses(host, self._hosts_of(await self._job.latest()))
        except proxy.NotAllowed as refusal:
            if len(self._refused) < network.MOST_REFUSALS:
                self._refused[refusal.host] = refusal.reason
            raise
