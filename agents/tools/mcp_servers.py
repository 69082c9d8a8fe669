"""An agent's MCP servers, as tools. A server that hangs or dies fails one call, and starts again for the next."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Self, TypeVar

from missionlog.agents.environment import programs
from missionlog.agents.environment.host import plain_environment, variables_named
from missionlog.agents.environment.output import Mask
from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.stream import Block
from missionlog.agents.roles.text import as_data
from missionlog.agents.tools.definitions import ToolError
from missionlog.agents.tools.mcp_tools import RemoteTool, fault_in, offered
from missionlog.domain.mission.outcomes import ProviderRefused
from missionlog.domain.mission.spec import McpServer
from missionlog.domain.shared.wording import brief

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

T = TypeVar("T")


class Servers:
    def __init__(self, servers: Mapping[str, McpServer]) -> None:
        self._servers = servers
        self._links: dict[str, _Link] = {}

    async def __aenter__(self) -> Self:
        try:
            if self._servers:  # it is slow to import, which must neither stop the loop nor use up a server's time
                await asyncio.to_thread(import_module, "mcp")
        except ModuleNotFoundError:
            error = "the agent has MCP servers, which need missionlog's `mcp` extra"
            raise Stop(ProviderRefused(error=error)) from None
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(link.close() for link in self._links.values()))

    async def tools(self, is_wanted: Callable[[str], bool]) -> tuple[list[RemoteTool], list[str]]:
        """The tools on offer, and a sentence on each server or tool that had to be left out."""
        tools: dict[str, RemoteTool] = {}
        faults = []
        for server in self._servers:
            try:
                listed = await self._use(server, _list_tools)
            except ToolError as error:
                faults.append(f"Some tools are missing. {error}")
            else:
                tools |= {tool.definition["name"]: tool for tool in (offered(server, each) for each in listed)}
        wanted = {name: fault_in(tool) for name, tool in tools.items() if is_wanted(name)}
        faults += [f"The tool {name} is missing, as {fault}." for name, fault in wanted.items() if fault]
        return [tools[name] for name, fault in wanted.items() if not fault], faults

    async def call(self, server: str, tool: str, arguments: Block) -> str:
        result = await self._use(server, lambda client: client.call_tool(tool, arguments))
        parts = [
            getattr(getattr(part, "resource", part), "text", None) or f"[{part.type} content is not shown]"
            for part in result.content
        ]
        text = self._mask(server).text("\n".join(parts) or as_data(result.structured_content))
        if result.is_error:
            raise ToolError(text)
        return text

    def _mask(self, server: str) -> Mask:
        return Mask(variables_named(self._servers[server].env))

    async def _use(self, server: str, action: Callable[["Client"], Awaitable[T]]) -> T:
        spec = self._servers[server]
        if server not in self._links:
            self._links[server] = _Link(spec)
        link = self._links[server]
        try:
            async with asyncio.timeout(spec.timeout_s):
                return await action(await asyncio.shield(link.client))
        except Exception as error:  # the server is another's program, and may fail in any way
            if _is_an_answer(error) and link.client.exception() is None:
                raise ToolError(f"The MCP server {server} answered: {self._mask(server).text(str(error))}") from None
            await link.close()
            del self._links[server]
            cause = f"no answer came in {spec.timeout_s:g} s" if isinstance(error, TimeoutError) else _cause(error)
            said = link.stderr and f" It last wrote: {self._mask(server).text(link.stderr)[-500:]}"
            cause = brief(self._mask(server).text(cause), 500)
            raise ToolError(f"The MCP server {server} failed, perhaps after taking effect: {cause}.{said}") from None


class _Link:
    """The connection lives in a task of its own, as its failure cancels the task that opened it."""

    def __init__(self, spec: McpServer) -> None:
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.stderr = ""
        self._task = asyncio.create_task(self._hold(spec))

    async def _hold(self, spec: McpServer) -> None:
        import mcp

        # The server is not sandboxed, so it starts in an empty directory, not in one where a model can plant code.
        with TemporaryDirectory() as empty, TemporaryFile("a+", errors="replace") as stderr:
            try:
                env = plain_environment() | variables_named(spec.env)
                # The SDK alone would leave a server's children behind, and a hung server when the engine is killed.
                command, *args = programs.script("reaper.py", "server", "", spec.command, *spec.args)
                process = mcp.StdioServerParameters(command=command, args=args, env=env, cwd=empty)
                # A result that does not fit its tool's own schema still tells the model what happened.
                async with mcp.Client(mcp.stdio_client(process, errlog=stderr), validate_tool_results=False) as client:
                    self.client.set_result(client)
                    await asyncio.Future()
            except Exception as error:
                if not self.client.done():
                    self.client.set_exception(error)
            finally:
                stderr.seek(max(0, os.fstat(stderr.fileno()).st_size - 16_000))
                self.stderr = stderr.read().strip()

    async def close(self) -> None:
        if not self._task.cancelling():  # a second cancel would cut short the ending of the process
            self._task.cancel()
        await asyncio.wait([self._task])


async def _list_tools(client: "Client") -> list["Tool"]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _is_an_answer(error: Exception) -> bool:
    """The server has refused one request, so it is still there, with its state."""
    from mcp import ConnectionClosedError, MCPError

    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def _cause(error: BaseException) -> str:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error) or type(error).__name__
