"""Starting, reading and steering missions."""

import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path, read, written
from missionlog.contracts import models as m
from missionlog.domain.mission.metadata import written_pairs
from missionlog.domain.mission.spec import MissionSpec, TaskSpec

TaskLike = TaskSpec | Mapping[str, Any]


def _plain(task: TaskLike) -> Mapping[str, Any]:
    return task.model_dump(mode="json", exclude_unset=True) if isinstance(task, TaskSpec) else task


def is_at_rest(mission: m.MissionView) -> bool:
    """Nothing more will happen unless a person acts."""
    return mission.settled or mission.status in ("paused", "proposed") or bool(mission.open_approvals)


class MissionCalls(Transport):
    @call
    async def start(self, spec: MissionSpec | Mapping[str, Any], *, key: str | None = None) -> m.MissionView:
        """With the same `key`, starting again gives the same mission."""
        return await self.post(m.MissionView, "/missions", spec, key)

    @call
    async def continue_mission(
        self, /, mission_id: str, goal: str, *, key: str | None = None, **changes: Any
    ) -> m.MissionView:
        """A new mission on the files of one that has ended. `changes` are settings, and `rubric` adds to its checks."""
        return await self.post(m.MissionView, path("missions", mission_id, "continue"), {"goal": goal, **changes}, key)

    @call
    async def mission(self, mission_id: str, at: int | datetime | str | None = None) -> m.MissionView:
        """As it is, or as it was at a version or a time."""
        return await self.get(m.MissionView, path("missions", mission_id), at=written(at))

    @call
    def missions(
        self,
        view: Literal["active", "history"] | None = None,
        *,
        agent: str | None = None,
        owner: str | None = None,
        status: str | None = None,
        q: str | None = None,
        metadata: Mapping[str, str | float | bool] | None = None,
    ) -> AsyncIterator[m.MissionRow]:
        """A mission must have every pair of `metadata`."""
        filters = {"view": view, "agent": agent, "owner": owner, "status": status, "q": q}
        return self.each(m.MissionRow, "/missions", **filters, metadata=written_pairs(metadata or {}))

    @call
    async def wait(
        self, mission_id: str, until: Callable[[m.MissionView], object] = is_at_rest, timeout_s: float | None = None
    ) -> m.MissionView:
        """By default, until it has ended or waits for a person."""
        began, pause_s = time.monotonic(), 0.01
        while not until(mission := await self.mission(mission_id)):
            if timeout_s is not None and time.monotonic() - began > timeout_s:
                raise TimeoutError(
                    f"mission {mission_id} is still {mission.status}; it waits for {mission.waiting_for}"
                )
            await self._wire.sleep(pause_s := min(pause_s * 1.3, 0.5))
        return mission

    async def _command(self, mission_id: str, *route: str, **body: Any) -> m.MissionView:
        return await self.post(m.MissionView, path("missions", mission_id, *route), body)

    @call
    async def pause(self, mission_id: str, reason: str = "") -> m.MissionView:
        return await self._command(mission_id, "pause", reason=reason)

    @call
    async def resume(self, mission_id: str, reason: str = "") -> m.MissionView:
        return await self._command(mission_id, "resume", reason=reason)

    @call
    async def cancel(self, mission_id: str, reason: str = "", *, cascade: bool = False) -> m.MissionView:
        return await self._command(mission_id, "cancel", reason=reason, cascade=cascade)

    @call
    async def cancel_missions(
        self,
        metadata: Mapping[str, str | float | bool],
        reason: str = "",
        *,
        cascade: bool = False,
        key: str | None = None,
    ) -> list[str]:
        """Cancels every active mission that has all of `metadata`, and gives their ids."""
        body = {"metadata": dict(metadata), "reason": reason, "cascade": cascade}
        return (await self.post(m.Cancelled, "/missions/cancel", body, key)).cancelled

    @call
    async def set_budget(self, mission_id: str, budget: int | str | None) -> m.MissionView:
        return await self._command(mission_id, "budget", budget=budget)

    @call
    async def set_max_iterations(self, mission_id: str, max_iterations: int) -> m.MissionView:
        return await self._command(mission_id, "budget", max_iterations=max_iterations)

    @call
    async def steer(self, mission_id: str, text: str) -> m.MissionView:
        return await self._command(mission_id, "steer", text=text)

    @call
    async def signal(self, mission_id: str, name: str, data: Any = None) -> m.MissionView:
        return await self._command(mission_id, "signals", name, data=data)

    @call
    async def allow_host(self, mission_id: str, host: str) -> m.MissionView:
        return await self._command(mission_id, "hosts", host=host)

    @call
    async def accept_rubric(self, mission_id: str, proposal_id: str | None = None) -> m.MissionView:
        return await self._command(mission_id, "rubric", "accept", proposal_id=proposal_id)

    @call
    async def reject_rubric(self, mission_id: str, reason: str = "", proposal_id: str | None = None) -> m.MissionView:
        return await self._command(mission_id, "rubric", "reject", reason=reason, proposal_id=proposal_id)

    @call
    async def launch(self, mission_id: str, *, single_agent: bool = False) -> m.MissionView:
        return await self._command(mission_id, "launch", single_agent=single_agent)

    @call
    async def replace_plan(self, mission_id: str, tasks: Sequence[TaskLike]) -> m.MissionView:
        response = await self.send(
            "PUT", path("missions", mission_id, "plan"), {"tasks": [_plain(task) for task in tasks]}
        )
        return read(m.MissionView, response)

    @call
    async def add_task(self, mission_id: str, task: TaskLike) -> m.MissionView:
        return await self.post(m.MissionView, path("missions", mission_id, "tasks"), task)

    @call
    async def redirect(self, mission_id: str, key: str, directive: str) -> m.MissionView:
        return await self._command(mission_id, "tasks", key, "redirect", directive=directive)

    @call
    async def stop_task(self, mission_id: str, key: str, reason: str = "") -> m.MissionView:
        return await self._command(mission_id, "tasks", key, "stop", reason=reason)

    @call
    def tasks(self, mission_id: str) -> AsyncIterator[m.TaskView]:
        """Every task of every iteration."""
        return self.each(m.TaskView, path("missions", mission_id, "tasks"), limit=1000)

    @call
    def feed(self, mission_id: str, after: int = 0) -> AsyncIterator[m.FeedItem]:
        return self.each(m.FeedItem, path("missions", mission_id, "feed"), after=after, limit=1000)

    @call
    def transcript(self, mission_id: str, task: str | None = None) -> AsyncIterator[m.TranscriptEntry]:
        route = path("missions", mission_id, *(("tasks", task) if task else ()), "transcript")
        return self.each(m.TranscriptEntry, route, limit=500)

    @call
    def artifacts(self, mission_id: str, *, content: bool = True) -> AsyncIterator[m.ArtifactView]:
        return self.each(m.ArtifactView, path("missions", mission_id, "artifacts"), content=None if content else False)

    @call
    def approvals(self, mission_id: str | None = None, status: str | None = None) -> AsyncIterator[m.ApprovalView]:
        return self.each(m.ApprovalView, "/approvals", mission_id=mission_id, status=status)

    @call
    async def approve(self, approval_id: str, reason: str = "") -> m.ApprovalView:
        return await self.post(m.ApprovalView, path("approvals", approval_id, "approve"), {"reason": reason})

    @call
    async def deny(self, approval_id: str, reason: str = "") -> m.ApprovalView:
        return await self.post(m.ApprovalView, path("approvals", approval_id, "deny"), {"reason": reason})

    @call
    async def say(self, conversation: str, text: str, agent: str | None = None) -> m.ChatReply:
        return await self.post(
            m.ChatReply, path("conversations", conversation, "messages"), {"text": text, "agent": agent}
        )

    @call
    def messages(self, conversation: str, after: int = 0) -> AsyncIterator[m.Message]:
        return self.each(m.Message, path("conversations", conversation, "messages"), after=after, limit=500)
