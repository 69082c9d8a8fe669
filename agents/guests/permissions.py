"""Answers a guest's permission requests by the profile's rules, and with missionlog's approvals where they say so."""

import asyncio
from time import monotonic

from acp import schema

from missionlog.agents.guests.tool_calls import GuestCall
from missionlog.agents.guests.transcript import Transcript
from missionlog.agents.job import Job
from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.gate import SHARE_FOR_WAITING
from missionlog.agents.roles.chat import Chat
from missionlog.agents.roles.text import as_data, clipped
from missionlog.commands.handlers.consequences import change
from missionlog.domain.mission.outcomes import NeedsApproval, ToolCall
from missionlog.domain.mission.rules import waits, web
from missionlog.domain.mission.state.people import Approval

LONGEST_HOLD_S = 120  # of a request that waits for a person; then the guest is stopped, and its slot is freed
LOOK_EVERY_S = 0.2


class Permissions:
    def __init__(self, chat: Chat, transcript: Transcript) -> None:
        self._chat, self._job, self._transcript = chat, chat.job, transcript
        self._one_at_a_time = asyncio.Lock()
        self._spare_s = SHARE_FOR_WAITING * (self._job.lease.deadline - self._job.now()).total_seconds()
        self._explained: set[str] = set()
        self._refusals: list[str] = []
        self.is_turn_over = True
        self.waited_at = 0.0

    async def answer(self, request: schema.RequestPermissionRequest) -> str | None:
        """The option to choose, or None if the turn has been cancelled."""
        if self.is_turn_over:
            return None
        call = await self._transcript.asked_about(request.tool_call)
        async with self._one_at_a_time:
            is_allowed = await self._is_allowed(call)
        if self.is_turn_over:
            return None
        kinds = ["allow_once"] if is_allowed else ["reject_once", "reject_always"]
        if is_allowed and not self._job.mission.profile.limits_tools:  # or it might not ask again
            kinds.append("allow_always")
        return next((option.option_id for kind in kinds for option in request.options if option.kind == kind), None)

    def refusals(self) -> list[str]:
        """Since the last time. The protocol's answer has no room for a reason, so the next prompt gives it."""
        refusals, self._refusals = self._refusals, []
        return refusals

    async def _is_allowed(self, call: GuestCall) -> bool:
        job, profile, names = self._job, self._job.mission.profile, (*call.like, call.name)
        if call.kind == "switch_mode":
            return await self._refuse(call.name, "You cannot change your mode here.")
        if not any(map(profile.has_tool, names)):
            return await self._refuse(call.name, f"You have not been given the tool {call.name}.")
        if any(map(profile.needs_approval, names)):
            if job.lease.task:
                return await self._is_approved(call)
            return await self._refuse(call.name, f"The tool {call.name} needs approval, which only a task can get.")
        if call.kind == "fetch" and not (job.lease.task and web.tools_of(job.mission, job.task)):
            return await self._refuse(call.name, f"This job may not use the web, so {call.name} is refused.")
        return True

    async def _refuse(self, subject: str, why: str, **more: str) -> bool:
        if subject not in self._explained:
            self._explained.add(subject)
            self._refusals.append(why)
            await self._transcript.note(why, **more)
        return False

    async def _is_approved(self, call: GuestCall) -> bool:
        """An approval is good for one run of the very call that the person saw. A denial stands for the task."""
        job = self._job
        digest = waits.payload_hash([call.kind, call.effect])[:32]
        own = [each for name, each in waits.approvals_of(job.mission, job.id).items() if name.startswith(digest)]
        is_new = not own or (own[-1].status == "approved" and own[-1].request.approval in used_by(self._chat))
        payload = self._chat.gateway.storable(self._transcript.mask.json(call.input))
        tool = call.name if call.like == ("shell",) and call.kind != "execute" else call.like[0]
        asked = ToolCall(id=f"{digest}#{len(own) + is_new}", tool=tool, payload=payload)
        if self.is_turn_over or not (approval := await self._decided(asked)):
            return False
        name = approval.request.approval
        if approval.status != "approved":
            return await self._refuse(name, in_words(approval), approval=name)
        await self._transcript.note(f"A person approved this call of {tool}.", approval=name)
        return True

    async def _decided(self, call: ToolCall) -> Approval | None:
        """None if the turn ends first."""
        job, began_at = self._job, monotonic()
        await job.commit(lambda tx: change(tx, job.stream, lambda now: waits.request(now, job.lease, [call])))
        while (approval := waits.approvals_of(job.mission, job.id)[call.id]).status == "pending":
            self.waited_at = monotonic()
            if job.is_draining or self.waited_at - began_at > min(LONGEST_HOLD_S, self._spare_s):
                raise Stop(NeedsApproval(calls=(call,)))
            await asyncio.sleep(LOOK_EVERY_S)
            if self.is_turn_over:
                return None
            job.mission = await job.latest()
        self._spare_s -= monotonic() - began_at
        return approval


def still_asked(job: Job) -> NeedsApproval | None:
    for approval in list(waits.approvals_of(job.mission, job.id).values())[-1:]:
        if approval.status == "pending":
            asked = approval.request
            return NeedsApproval(calls=(ToolCall(id=asked.call, tool=asked.tool, payload=asked.payload),))
    return None


def used_by(chat: Chat) -> set[str]:
    return {entry.data["approval"] for entry in chat.entries if "approval" in entry.data}


def in_words(approval: Approval) -> str:
    call = f"{approval.request.tool} with {clipped(as_data(approval.request.payload), 20_000)}"
    if approval.status == "pending":
        return f"Your call of {call} was not run, as it still waits for approval. If you need it, make it again."
    if approval.status == "approved":
        return f"A person has approved your call of {call}. It has not been run: make exactly that call again."
    reason = approval.decision.reason if approval.decision else ""
    return f"A person denied your call of {call}, so it was not run. The reason: {reason or 'none was given'}"
