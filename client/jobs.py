"""Being a planner, a worker or an evaluator from outside."""

from collections.abc import Mapping
from typing import Any

from missionlog.client.blocking import call
from missionlog.client.transport import Transport, path, read
from missionlog.contracts import models as m
from missionlog.contracts.bodies import ExternalKind
from missionlog.domain.mission.outcomes import Judgement, Plan, Result, Usage

UsageLike = Usage | Mapping[str, Any] | None


class JobCalls(Transport):
    @call
    async def claim(
        self,
        *kinds: ExternalKind,
        queue: str | None = None,
        mission_id: str | None = None,
        limit: int = 1,
        wait_s: float = 0,
        lease_s: float = 60,
        key: str | None = None,
    ) -> list[m.ClaimedJob]:
        body = {
            "kinds": kinds,
            "queue": queue,
            "mission_id": mission_id,
            "limit": limit,
            "wait_s": wait_s,
            "lease_s": lease_s,
        }
        answer = await self.send("POST", "/jobs/claim", body, key=key, wait_s=wait_s)
        return read(m.ClaimedJobs, answer).jobs

    @call
    async def heartbeat(
        self,
        job: m.ClaimedJob,
        *,
        progress: float | None = None,
        usage: UsageLike = None,
        checkpoint: Any = None,
        key: str | None = None,
    ) -> m.HeartbeatAnswer:
        body = {"lease": job.lease, "progress": progress, "usage": usage, "checkpoint": checkpoint}
        return await self.post(m.HeartbeatAnswer, path("jobs", job.id, "heartbeat"), body, key)

    @call
    async def ask_approval(self, job: m.ClaimedJob, tool: str, payload: Any, checkpoint: Any = None) -> str:
        """Frees the job. It can be claimed again once decided, with the decision in `context["approvals"]`."""
        body = {"lease": job.lease, "tool": tool, "payload": payload, "checkpoint": checkpoint}
        return (await self.post(m.Identified, path("jobs", job.id, "approval"), body)).id

    @call
    async def complete(
        self,
        job: m.ClaimedJob,
        result: Result | Plan | Judgement | Mapping[str, Any] | None = None,
        usage: UsageLike = None,
    ) -> None:
        await self.send(
            "POST", path("jobs", job.id, "complete"), {"lease": job.lease, "result": result, "usage": usage}
        )

    @call
    async def fail(self, job: m.ClaimedJob, error: str, *, retry: bool = True, usage: UsageLike = None) -> None:
        await self.send(
            "POST", path("jobs", job.id, "fail"), {"lease": job.lease, "error": error, "retry": retry, "usage": usage}
        )

    @call
    async def release(self, job: m.ClaimedJob, *, checkpoint: Any = None, usage: UsageLike = None) -> None:
        """Hands the job back. That uses no attempt, and whoever claims it next goes on from its checkpoint."""
        body = {"lease": job.lease, "checkpoint": checkpoint, "usage": usage}
        await self.send("POST", path("jobs", job.id, "release"), body)
