"""An agent's MCP servers, as tools. A server that hangs or dies fails one call, and starts again for the next."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Self, TypeVar

from missionlog.agents.environment.output import Mask
from missionlog.agents.environment.variables import variables_named
from missionlog.agents.job import Job
from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles.text import as_data
from missionlog.agents.tools.definitions import ToolError
from missionlog.agents.tools.mcp_connections import McpConnection
from missionlog.agents.tools.mcp_tools import RemoteTool, content_of, fault_in, offered
from missionlog.domain.mission.outcomes import ProviderRefused
from missionlog.domain.mission.spec import McpServer
from missionlog.domain.shared.errors import Conflict
from missionlog.domain.shared.wording import brief
from missionlog.domain.workspace import server_arguments
from missionlog.domain.workspace.secret_rules import MODEL_KEY
from missionlog.store.errors import raise_if_host_fault
from missionlog.store.log.streams import workspace_stream

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

T = TypeVar("T")


async def servers_of(job: Job) -> "Servers":
    """With their arguments, which the mission's copy of the profile names by hash, and their secrets."""
    profile, owner = job.mission.profile, workspace_stream(job.mission.workspace)
    blobs = {sha256: await job.blob(sha256, owner) or b"" for sha256 in server_arguments.hashes(profile)}
    try:
        servers = server_arguments.restored(profile, blobs).mcp_servers
        names = {name for spec in servers.values() for name in _served_by_secrets(spec)}
        return Servers(servers, await job.secrets(names) if names else {})
    except Conflict as damage:
        raise Stop(ProviderRefused(error=str(damage))) from None


def _served_by_secrets(spec: McpServer) -> list[str]:
    """A tenant must not choose the address of a server that is not confined, nor the variables of a program."""
    named = spec.variables if spec.url else []
    return [name for name in named if name != MODEL_KEY and (spec.confined or spec.url != f"${name}")]


class Servers:
    def __init__(self, servers: Mapping[str, McpServer], secrets: Mapping[str, str] = {}) -> None:
        self._servers, self._secrets = servers, secrets
        self._connections: dict[str, McpConnection] = {}

    def _values(self, spec: McpServer) -> dict[str, str]:
        """A confined server gets nothing of the host's. For another, the host's variable goes before a secret."""
        secrets = {name: self._secrets[name] for name in _served_by_secrets(spec) if name in self._secrets}
        return secrets if spec.confined else secrets | variables_named(spec.variables)

    def _masked_error(self, spec: McpServer, text: str) -> str:
        """A program that fails often repeats its arguments, and the whole workspace reads the transcript."""
        secrets = self._values(spec)
        for number, argument in enumerate(spec.args, 1):
            secrets[f"ARG{number}"] = argument
            secrets[f"ARG{number}_VALUE"] = argument.partition("=")[2]
        return Mask(secrets).text(text)

    async def __aenter__(self) -> Self:
        try:
            if self._servers:  # it is slow to import, which must neither stop the loop nor use up a server's time
                await asyncio.to_thread(import_module, "mcp")
        except ModuleNotFoundError:
            error = "the agent has MCP servers, which need missionlog's `mcp` extra"
            raise Stop(ProviderRefused(error=error)) from None
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))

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

    async def call(self, server: str, tool: str, arguments: Block) -> tuple[str, list[bytes]]:
        """The result's text, and its images and PDFs."""
        result = await self._use(server, lambda client: client.call_tool(tool, arguments))
        parts = [content_of(part) for part in result.content]
        text = (
            "\n".join(part for part in parts if isinstance(part, str)) if parts else as_data(result.structured_content)
        )
        spec = self._servers[server]
        if result.is_error:
            raise ToolError(self._masked_error(spec, text))
        # An argument is often a directory or a host, without which a result would be of no use.
        return Mask(self._values(spec)).text(text), [part for part in parts if isinstance(part, bytes)]

    async def _use(self, server: str, action: Callable[["Client"], Awaitable[T]]) -> T:
        spec = self._servers[server]
        if server not in self._connections:
            self._connections[server] = McpConnection(spec, self._values(spec))
        connection = self._connections[server]
        try:
            async with asyncio.timeout(spec.timeout_s):
                return await action(await asyncio.shield(connection.client))
        except Exception as error:  # the server is another's program, and may fail in any way
            raise_if_host_fault(error)
            if _is_an_answer(error) and connection.client.exception() is None:
                said = f"{error} ({connection.last_words})" if connection.last_words else str(error)
                raise ToolError(f"The MCP server {server} answered: {self._masked_error(spec, said)}") from None
            await connection.close()
            del self._connections[server]
            cause = f"no answer came in {spec.timeout_s:g} s" if isinstance(error, TimeoutError) else _cause(error)
            said = connection.last_words and f" It last wrote: {self._masked_error(spec, connection.last_words)[-500:]}"
            cause = brief(self._masked_error(spec, cause), 500)
            raise ToolError(f"The MCP server {server} failed, perhaps after taking effect: {cause}.{said}") from None


async def _list_tools(client: "Client") -> list["Tool"]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _is_an_answer(error: Exception) -> bool:
    """The server has refused one request, so it is still there, with its state."""
    from mcp import ConnectionClosedError, MCPError, SessionNotFoundError

    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError | SessionNotFoundError)


def _cause(error: BaseException) -> str:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error) or type(error).__name__
