"""Drives missions through the real commands and rules, with no database and a clock that only moves when told."""

from datetime import UTC, datetime, timedelta
from itertools import count

from missionlog.app.prices import load_prices
from missionlog.commands.handlers import jobs, steering
from missionlog.commands.handlers.consequences import change
from missionlog.commands.handlers.conversations import Conversations
from missionlog.commands.handlers.missions import Missions, Models, StartingPoint
from missionlog.commands.handlers.workspaces import HOST_ADMIN
from missionlog.commands.messages.jobs import AllowCall, FinishJob, ReportOnJob
from missionlog.commands.messages.missions import StartMission
from missionlog.commands.runtime.batch import Batch
from missionlog.domain.billing.account import CreditsGranted
from missionlog.domain.mission.outcomes import (
    Baselines,
    Checked,
    CheckResult,
    Done,
    Failed,
    Judgement,
    Plan,
    Result,
    Usage,
)
from missionlog.domain.mission.rules import due, lifecycle
from missionlog.domain.mission.spec import MissionSpec
from missionlog.store.log import codec
from missionlog.store.log.repository import fold
from missionlog.store.log.stored import StoredEvent
from missionlog.store.log.streams import Stream, account_stream, mission_stream

MODELS = Models("claude-sonnet-5-5", "claude-haiku-4-5", load_prices(None))
ACCOUNT = account_stream("default")


class World:
    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.streams, self.rows = {}, []
        self.missions = Missions(None, MODELS, None)
        self.jobs = jobs.Jobs(MODELS.prices, Conversations(self.missions))
        self.leases = map("lease{}".format, count())

    def commit(self, command):
        batch = Batch(lambda name: self.streams.get(name, Stream(name)), self.now)
        try:
            return batch.decide(command, "tester", "correlation")
        finally:
            self.streams.update(batch.changed)
            self.rows += batch.rows

    def stored(self, stream):
        return [StoredEvent(*row) for row in self.rows if row[0] == stream]

    def replayed(self, stream):
        return fold(Stream(stream), self.stored(stream))

    def restart(self):
        self.streams = {name: self.replayed(name) for name in self.streams}

    def grant(self, amount):
        self.commit(lambda tx: tx.emit(ACCOUNT, [CreditsGranted(amount=amount)]))

    @property
    def account(self):
        return self.streams[ACCOUNT].state


class Story:
    """One mission. Unless told otherwise it has one criterion, no interval, and any baseline behind it."""

    def __init__(self, world=None, actor=HOST_ADMIN, takes_baseline=True, **fields):
        self.world = world or World()
        rubric = {} if fields.get("kind") in ("batch", "goal") else {"rubric": "It works"}
        spec = MissionSpec.model_validate({"goal": "Make it work", "eval_interval_s": 0, **rubric, **fields})
        mission = self.world.commit(
            lambda tx: self.world.missions.begin(tx, actor, StartMission(spec), StartingPoint())
        )
        self.stream = mission_stream(mission.workspace, mission.id)
        if takes_baseline and not spec.research and "baseline" in self.due:
            self.baseline()

    @property
    def mission(self):
        return self.world.streams[self.stream].state

    @property
    def status(self):
        return (self.mission.status, self.mission.pause.reason) if self.mission.pause else self.mission.status

    @property
    def due(self):
        return [lane.kind for lane in due.jobs_due(self.mission, self.world.now)]

    def task(self, key):
        return self.mission.graph.named(key)

    def events(self, name=None):
        return [codec.decode(each).event for each in self.world.stored(self.stream) if name in (None, each.topic)]

    def do(self, rule, *arguments, launches=False, **keywords):
        def command(tx):
            return change(tx, self.stream, lambda mission: rule(mission, *arguments, **keywords), launches=launches)

        return self.world.commit(command)

    def send(self, command_type, *fields, prices=MODELS.prices):
        command = command_type(self.mission.id, *fields)
        return self.world.commit(lambda tx: steering.handle(tx, HOST_ADMIN, command, prices))

    def allow(self, proof, call):
        return self.world.commit(lambda tx: self.world.jobs.allow_call(tx, AllowCall(proof, call)))

    def pause(self):
        self.do(lifecycle.pause, "")

    def resume(self):
        self.do(lifecycle.resume, "")

    def cancel(self, cascade=False):
        self.do(lifecycle.cancel, "", cascade, self.world.now)

    def wait(self, seconds):
        self.world.now += timedelta(seconds=seconds)
        self.world.commit(lambda tx: self.world.jobs.tick(tx, self.stream, self.world.now, {}, lambda holder: False))

    def claim(self, kind, lease_s=10**7):
        lane = next(lane for lane in due.jobs_due(self.mission, self.world.now) if lane.kind == kind)
        return self.world.commit(lambda tx: jobs.claim(tx, self.stream, lane, next(self.world.leases), lease_s))

    def report(self, proof, tokens=0, **reported):
        self.world.commit(lambda tx: self.world.jobs.report(tx, ReportOnJob(proof, usage=_usage(tokens), **reported)))

    def finish(self, proof, outcome, tokens=0):
        self.world.commit(lambda tx: self.world.jobs.finish(tx, FinishJob(proof, outcome, _usage(tokens))))

    def baseline(self, *checks):
        self.finish(self.claim("baseline"), Baselines(checks=checks))

    def plan(self, *tasks):
        """A task is its key, or its fields. With none, the planner declares the objective complete."""
        specs = [{"key": task} if isinstance(task, str) else task for task in tasks]
        self.finish(self.claim("plan"), Plan.model_validate({"tasks": specs, "complete": not specs}))

    def work(self, proof=None, tokens=0, **result):
        self.finish(proof or self.claim("task"), Done(result=Result(**{"summary": "done", **result})), tokens)

    def fail(self, retry=False, tokens=0):
        self.finish(self.claim("task"), Failed(error="it broke", retry=retry), tokens)

    def check(self, **outputs):
        """Each keyword is a criterion's id, with None if it passes and else its output."""
        results = [CheckResult(id=name, met=output is None, output=output or "") for name, output in outputs.items()]
        self.finish(self.claim("checks"), Checked(results=results))

    def judge(self, verdict, proof=None, cites=("a",), **fields):
        criteria = [{"id": c.id, "met": verdict == "satisfied", "evidence": cites} for c in self.mission.rubric]
        answer = Judgement.model_validate({"verdict": verdict, "criteria": criteria, **fields})
        self.finish(proof or self.claim("evaluation"), answer)

    def iterate(self, verdict="needs_revision", **fields):
        self.plan("a")
        self.work()
        self.judge(verdict, **fields)
        return self


def _usage(tokens):
    return Usage(input_tokens=tokens) if tokens else None
