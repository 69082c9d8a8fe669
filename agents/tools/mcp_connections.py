"""The connection to one MCP server, over a program's pipes or over streamable HTTP."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from string import Template
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING

import httpx2

from missionlog.agents.environment import programs
from missionlog.agents.environment.variables import plain_environment
from missionlog.agents.network.pinned import PinnedTransport
from missionlog.domain.mission.spec import McpServer

if TYPE_CHECKING:
    from mcp import Client
    from mcp.client import Transport


class McpConnection:
    """It lives in a task of its own, as its failure cancels the task that opened it."""

    def __init__(self, spec: McpServer, values: Mapping[str, str]) -> None:
        """`values` are those of the server's variables."""
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.last_words = ""  # the end of a program's stderr, or a remote server's refusal
        self._spec, self._values = spec, values
        self._task = asyncio.create_task(self._hold())

    async def _hold(self) -> None:
        import mcp

        try:
            async with (
                self._remote(self._spec.url) if self._spec.url else self._program() as transport,
                # A result that does not fit its tool's own schema still tells the model what happened.
                mcp.Client(transport, validate_tool_results=False) as client,
            ):
                self.client.set_result(client)
                await asyncio.Future()
        except Exception as error:
            if not self.client.done():
                self.client.set_exception(error)

    @asynccontextmanager
    async def _program(self) -> AsyncIterator["Transport"]:
        import mcp

        spec = self._spec
        assert spec.command
        # The server is not sandboxed, so it starts in an empty directory, not in one where a model can plant code.
        with TemporaryDirectory() as empty, TemporaryFile("a+", errors="replace") as stderr:
            env = plain_environment() | dict(self._values)
            # The SDK alone would leave a server's children behind, and a hung server when the engine is killed.
            command, *args = programs.script("reaper.py", "server", spec.command, *spec.args)
            try:
                yield mcp.stdio_client(
                    mcp.StdioServerParameters(command=command, args=args, env=env, cwd=empty), stderr
                )
            finally:
                stderr.seek(max(0, os.fstat(stderr.fileno()).st_size - 16_000))
                self.last_words = stderr.read().strip()

    @asynccontextmanager
    async def _remote(self, url: str) -> AsyncIterator["Transport"]:
        """The SDK follows no redirect to another origin, so the headers reach this server alone."""
        from mcp.client.streamable_http import streamable_http_client

        values = {name: self._value_of(name) for name in self._spec.variables}
        headers = {name: Template(value).substitute(values) for name, value in self._spec.headers.items()}
        hooks = {"response": [self._note_refusal]}
        transport = None
        if self._spec.confined:
            transport = PinnedTransport(await asyncio.to_thread(httpx2.create_ssl_context))
            headers["Accept-Encoding"] = "identity"
        # With no timeout, as each use is timed.
        async with httpx2.AsyncClient(headers=headers, timeout=None, event_hooks=hooks, transport=transport) as http:
            yield streamable_http_client(Template(url).substitute(values), http_client=http)

    def _value_of(self, variable: str) -> str:
        """The HTTP client's own complaint would repeat the value, in a form that no mask knows."""
        value = self._values.get(variable, "").strip()
        if not value and self._spec.confined:
            raise ValueError(f"the workspace has no secret {variable} for MCP servers")
        if not value:
            raise ValueError(f"the variable {variable} is not set where missionlog runs")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the variable {variable} holds a character that HTTP cannot carry")
        return value

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """The SDK's error does not give the status, which tells a bad token from an outage."""
        if response.request.method == "POST":
            self.last_words = f"HTTP status {response.status_code}" if response.is_error else ""

    async def close(self) -> None:
        if not self._task.cancelling():  # a second cancel would cut short the ending of the process
            self._task.cancel()
        await asyncio.wait([self._task])
