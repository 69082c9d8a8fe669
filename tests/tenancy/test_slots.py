"""Who gets a slot. The jobs here run until they are told to end, or are handed back."""

import asyncio
from collections import Counter

from missionlog.agents.environment.base import Draining
from missionlog.domain.mission.outcomes import Done, Result
from missionlog.domain.mission.rules.due import MODEL_TASK, Lane
from tests.support.servers import eventually


class Work:
    """With `has_steps`, a job looks between them whether it should hand itself back, as a model's does."""

    def __init__(self, has_steps=False):
        self.running, self.most, self.ended, self._has_steps = Counter(), Counter(), set(), has_steps
        self.executors = {MODEL_TASK: self, Lane("task", "shell"): self}

    async def __call__(self, job):
        workspace = job.mission.workspace
        self.running[workspace] += 1
        self.most |= self.running + Counter(all=self.running.total())
        try:
            while job.task.key not in self.ended:
                if self._has_steps and job.is_draining:
                    raise Draining
                await asyncio.sleep(0.01)
            return Done(result=Result(summary="Done"))
        finally:
            self.running[workspace] -= 1

    def shows(self, **expected):
        eventually(lambda: +self.running == expected)


def batch(*keys, **fields):
    return {"goal": "Work", "tasks": [{"key": key, **fields} for key in keys]}


def test_a_workspace_alone_has_every_slot_and_gives_up_what_another_needs(start_server):
    work = Work(has_steps=True)
    server = start_server(executors=work.executors, worker_slots=4, yield_s=1000)
    flood, other = server.client_with("admin", "flood"), server.client_with("admin", "other")
    flooding = flood.start(batch(*"abcdefgh"))
    work.shows(flood=4)
    other.start(batch(*"xyz"))
    work.shows(flood=2, other=2)
    work.ended.update("xyz")
    work.shows(flood=4)
    assert work.most["all"] == 4
    assert max(task.attempts for task in flood.mission(flooding.id).tasks) == 1
    reasons = {event.data["reason"] for event in flood.events(flooding.id) if event.name == "JobReleased"}
    assert reasons == {"another workspace needed the slot"}


def test_a_long_job_is_stopped_for_a_workspace_with_no_slot_unless_it_is_outside_a_sandbox(start_server):
    work = Work()
    server = start_server(executors=work.executors, worker_slots=2, yield_s=0)
    flood, other = server.client_with("admin", "flood"), server.client_with("admin", "other")
    flood.start(batch(*"abc"))
    work.shows(flood=2)
    other.start(batch("x"))
    work.shows(flood=1, other=1)
    assert work.most["all"] == 2
    work.ended.update("abcx")
    work.shows()

    deploying = server.client.start(batch(*"def", run="deploy"))
    work.shows(default=2)
    other.start(batch("y", "z"))
    work.shows(default=2, other=1)
    assert "JobReleased" not in server.event_names(deploying) and work.most["all"] == 3


def test_a_limit_on_slots_holds_across_processes_and_can_be_raised(start_server):
    work = Work()
    server, _ = (start_server(executors=work.executors, workspace_slots=2) for _ in range(2))
    tenant = server.client_with("admin", "acme")
    missions = [tenant.start(batch("a", "b")) for _ in range(4)]
    work.shows(acme=2)
    assert tenant.workspace("acme").usage.slots == 2
    work.ended.update("ab")
    eventually(lambda: {tenant.mission(each.id).status for each in missions} == {"completed"})
    tenant.start(batch(*"cdefg"))
    work.shows(acme=2)
    assert work.most["acme"] == 2
    server.client.save_workspace("acme", limits={"slots": 4})
    work.shows(acme=4)
