"""missionlog as MCP tools over stdio, so that another agent can start, watch and steer missions.

No tool accepts a rubric or approves a call, and none takes chat text, which could do either: those are for people.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib.util import find_spec
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from missionlog.client import ApiError, Client, Unreachable
from missionlog.contracts.models import FeedItem, MissionRow, MissionView
from missionlog.domain.mission.spec import MissionSpec, TaskSpec
from missionlog.domain.shared.errors import Invalid

INSTRUCTIONS = (
    "A mission keeps agents working on a goal until the evidence meets its rubric. Start one, then call "
    "watch_mission until `settled` is true. When `waiting_for` names a person, tell your user: approvals and "
    "rubric proposals can only be answered by them."
)
NO_HOST_POWERS = "this server may not give {}; its user can allow that with `missionlog mcp --host-powers`"


class MissionNews(BaseModel):
    news: list[FeedItem]
    mission: MissionView


class MissionTools:
    def __init__(self, client: Client, host_powers: bool) -> None:
        self._client, self._host_powers = client, host_powers

    def start_mission(self, mission: MissionSpec) -> MissionView:
        """Start a mission. Give a `rubric` that says what must be true at the end, and a token `budget`."""
        if not self._host_powers and (powers := mission.host_powers()):
            raise Invalid(NO_HOST_POWERS.format(powers[0]))
        return self._client.start(mission)

    def list_missions(
        self, view: Literal["active", "history"] = "active", search: str | None = None
    ) -> list[MissionRow]:
        """The 50 missions that changed last."""
        return list(islice(self._client.missions(view, q=search), 50))

    def watch_mission(
        self, mission_id: str, after_version: int = 0, wait_s: Annotated[float, Field(ge=0, le=50)] = 0
    ) -> MissionNews:
        """The mission, and what happened after a version. With `wait_s`, wait that long for something to happen."""
        with suppress(TimeoutError):
            self._client.wait(mission_id, lambda seen: seen.version > after_version or seen.settled, wait_s)
        mission = self._client.mission(mission_id)
        news = [item for item in self._client.feed(mission_id, after_version) if item.version <= mission.version]
        return MissionNews(news=news, mission=mission)

    def read_artifact(self, mission_id: str, name: str) -> str:
        """The newest artifact of this name."""
        found = [artifact.content for artifact in self._client.artifacts(mission_id) if artifact.name == name]
        if not found or found[-1] is None:
            raise Invalid(f"the mission has no artifact {name!r}, or it has been purged")
        return found[-1]

    def steer_mission(self, mission_id: str, text: str) -> MissionView:
        """Give a message that running and later work receives."""
        return self._client.steer(mission_id, text)

    def pause_mission(self, mission_id: str, reason: str = "") -> MissionView:
        """Start nothing new. Running tasks finish."""
        return self._client.pause(mission_id, reason)

    def resume_mission(self, mission_id: str) -> MissionView:
        """Go on after a pause."""
        return self._client.resume(mission_id)

    def cancel_mission(self, mission_id: str, reason: str = "", cascade: bool = False) -> MissionView:
        """End the mission. With `cascade`, running tasks are interrupted."""
        return self._client.cancel(mission_id, reason, cascade=cascade)

    def set_budget(self, mission_id: str, budget: str) -> MissionView:
        """Change the ceiling on tokens, written as in 2M, or on money, as in $5."""
        return self._client.set_budget(mission_id, budget)

    def add_task(self, mission_id: str, task: TaskSpec) -> MissionView:
        """Add a task, which may depend on others."""
        if not self._host_powers and (task.run or task.env):
            raise Invalid(NO_HOST_POWERS.format("a `run` command or `env`"))
        return self._client.add_task(mission_id, task)

    def redirect_task(self, mission_id: str, key: str, directive: str) -> MissionView:
        """Give one task a new directive, which applies at its next checkpoint."""
        return self._client.redirect(mission_id, key, directive)

    def stop_task(self, mission_id: str, key: str, reason: str = "") -> MissionView:
        """Stop one task. Those that depend on it are skipped."""
        return self._client.stop_task(mission_id, key, reason)

    def send_signal(self, mission_id: str, name: str, data: Any = None) -> MissionView:
        """Set a named signal that tasks wait for."""
        return self._client.signal(mission_id, name, data)


def serve(client: Client, host_powers: bool = False) -> None:
    """Without `host_powers` the agent cannot run commands here, and so cannot approve its own calls with one."""
    if not find_spec("mcp"):
        raise Invalid("this needs the `mcp` package; install missionlog with its `mcp` extra")
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    def explained(tool: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(tool)
        async def call(**arguments: Any) -> Any:
            try:
                return await asyncio.to_thread(tool, **arguments)
            except (ApiError, Invalid, Unreachable) as refusal:
                raise ToolError(str(refusal)) from None

        return call

    server, tools = MCPServer("missionlog", instructions=INSTRUCTIONS), MissionTools(client, host_powers)
    for name in vars(MissionTools):
        if not name.startswith("_"):
            server.add_tool(explained(getattr(tools, name)))
    server.run()
