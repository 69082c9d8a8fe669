"""Saves a store and its exports as this version writes them: `python -m tests.formats.make tests/formats/NAME`.

Make a new folder when an event is added or changed. Never make a released one anew: it proves that old data opens.
"""

import asyncio
import json
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from datetime import timedelta
from decimal import Decimal
from functools import partial
from hashlib import sha256
from pathlib import Path

from missionlog.app.engine import Engine
from missionlog.app.settings import Settings
from missionlog.commands.handlers import endpoints, exports, files, jobs, keys, purges, workspace_secrets
from missionlog.commands.handlers.consequences import change
from missionlog.commands.handlers.schedules import ScheduleCommands
from missionlog.commands.handlers.workspaces import HOST_ADMIN
from missionlog.commands.messages.conversations import PostMessage
from missionlog.commands.messages.endpoints import AddWebhook, RemoveEndpoint, RetryDeliveries, SaveChannel
from missionlog.commands.messages.erasures import EraseMission
from missionlog.commands.messages.files import RecordChanges, RecordConflicts, RecordMerge, WithdrawMerge
from missionlog.commands.messages.jobs import AllowCall, FinishJob
from missionlog.commands.messages.missions import ForkMission, PurgeMission, StartMission
from missionlog.commands.messages.schedules import AddSchedule, PauseSchedule, RemoveSchedule, ResumeSchedule
from missionlog.commands.messages.steering import CancelMission, ResumeMission
from missionlog.commands.messages.workspaces import (
    ConfigureWorkspace,
    DeleteWorkspace,
    GrantCredits,
    MakeToken,
    RemoveAgent,
    RemoveSecret,
    RevokeToken,
    SaveAgent,
    SaveSecret,
)
from missionlog.commands.runtime.batch import Batch
from missionlog.commands.runtime.requests import Key, Request
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission import outcomes as o
from missionlog.domain.mission.checks.base import RunFindings
from missionlog.domain.mission.checks.test_results import RunResults
from missionlog.domain.mission.events import ChangesCommitted, DirectoryReleased, TaskFailed
from missionlog.domain.mission.files.changes import FileChange, FileConflict, FileVersion
from missionlog.domain.mission.rules import amendments, budget, delays, due, network, planning, steering, tasks, waits
from missionlog.domain.mission.rules.files import StoredChanges
from missionlog.domain.mission.session import Entry
from missionlog.domain.mission.spec import MissionSpec, Profile
from missionlog.domain.shared.access import Actor
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.workspace.settings import WorkspaceSettings
from missionlog.projections.queries import detail
from missionlog.store.audit.checkpoint import write_checkpoint
from missionlog.store.audit.export import write_export
from missionlog.store.log import codec
from missionlog.store.log.streams import Stream, conversation_stream, schedule_stream
from missionlog.store.restores.notice import announce
from tests.support.story import MODELS, Story, World


class StoredWorld(World):
    def __init__(self, recorder):
        super().__init__()
        self._recorder = recorder

    def commit(self, command):
        batch = Batch(lambda name: self.streams.get(name, Stream(name)), self.now)
        self.now += timedelta(seconds=1)
        try:
            return batch.decide(command, "tester", "correlation")
        finally:
            self.streams.update(batch.changed)
            self._recorder.append({}, batch.rows, batch.blobs)


def eventful_tasks(world):
    story = Story(world, propose=True, budget=10_000, strict_budget=True, evaluate_on="idle", metadata={"é": [1.5]})
    story.plan("draft")
    plan = [{"key": "a"}, {"key": "b"}, {"key": "c", "depends_on": ["b"]}, {"key": "d"}, {"key": "e"}]
    edit = partial(planning.edit_plan, tasks=o.Plan(tasks=plan).tasks, actor=HOST_ADMIN)
    world.commit(lambda tx: change(tx, story.stream, planning.withdraw_plan, edit))
    story.do(planning.launch, launches=True)
    story.do(steering.steer, "Be brief")
    story.do(budget.change_limits, budget=20_000)
    story.do(steering.redirect, "a", "Cite sources")

    proof = story.claim("task")
    world.commit(lambda tx: world.jobs.allow_call(tx, AllowCall(proof, PlannedCall("claude-sonnet-5-5", 100, 400))))
    story.report(proof, 100, entries=[Entry("note", {"text": "Thinking"})], checkpoint={"step": 1})
    for _ in range(3):
        story.report(proof, cycle=o.Cycle(progress=10))
    story.finish(proof, o.NeedsApproval(calls=[o.ToolCall(id="call-1", tool="send_mail", payload={"to": "board"})]))
    story.do(waits.decide, f"{story.mission.id}.approval-1", True, "alice", "the board asked")
    story.finish(story.claim("task"), o.Wait(reason="a nap", until=world.now + timedelta(seconds=5)))
    story.wait(10)
    story.do(waits.send_signal, "go", {"n": 1})
    story.work(tokens=50, metrics={"pages": 3}, artifacts=[{"name": "report.md", "content": "# Report"}])
    story.fail()
    stopped = story.claim("task")
    story.do(tasks.stop, "d", "not needed")
    story.finish(stopped, o.Released(reason="stopped"))
    story.work()
    return story


def eventful_judging(story):
    story.finish(story.claim("evaluation"), o.Failed(error="the model is down"))
    with suppress(Invalid):
        story.finish(story.claim("evaluation"), o.Unreadable(error="no JSON"))
    story.judge("blocked", proposed_rubric="It mostly works")
    story.resume()
    story.wait(1000)
    story.plan()
    proof = story.claim("evaluation")
    story.pause()
    story.judge("blocked", proof, proposed_rubric="The report exists")
    story.resume()
    story.do(amendments.accept, HOST_ADMIN, None)
    story.judge("satisfied")
    story.finish(story.claim("summary"), o.Summary(text="The report is written."))


def research(world):
    rubric = [{"text": "The tests pass", "check": {"run": "make test"}}]
    story = Story(world, research={"repo": "/project", "score": "make score", "direction": "maximize"}, rubric=rubric)
    story.finish(story.claim("baseline"), o.Measurement(commit="c0", score=1))
    story.plan("a")
    proof = story.claim("task")
    story.report(proof, entries=[Entry("output", {"text": "To be purged"})])
    story.finish(proof, o.Done(result=o.Result(), measurement=o.Measurement(commit="c1", parent="c0", score=2)))
    story.check(c1=None)
    story.judge("satisfied")
    return story


def eventful_files(world):
    check = {"run": "pytest", "report": "out.xml", "env": "DATABASE_URL"}
    story = Story(
        world, takes_baseline=False, rubric=[{"text": "The tests pass", "check": check}], tasks=[{"key": "a"}]
    )
    results = RunResults(exit_code=1, suites=[{"runner": "pytest", "name": "test_vat.py", "failed": {"test_rate": ""}}])

    def save_results(tx):  # with an event, as a commit with none stores nothing
        change(tx, story.stream, lambda mission: network.note_refusals(mission, {"example.org": "it is not listed"}))
        return tx.save_blob(story.stream, results.model_dump_json().encode())

    blob = world.commit(save_results)
    story.do(network.allow, HOST_ADMIN, "example.org")
    story.baseline(o.CheckBaseline(check=check, outcome="fails", text="1 failed", sha256=blob))
    story.do(delays.begin, "host", "the disk is full")
    story.do(delays.end, "host")

    proof, content = story.claim("task"), b"RATE = 0.2\n"
    after = FileVersion(kind="file", mode=0o644, size=len(content), sha256=sha256(content).hexdigest())
    stored = StoredChanges([FileChange(path="vat.py", after=after)], {}, [content])
    world.commit(lambda tx: files.record_changes(tx, RecordChanges(proof, stored, "call-1", "write_file")))
    conflicts = RecordConflicts(proof, (FileConflict(path="vat.py", kind="content"),))
    world.commit(lambda tx: files.record_conflicts(tx, conflicts))
    world.commit(lambda tx: files.record_merge(tx, RecordMerge(story.stream, "first", "task", stored, proof, 1)))
    world.commit(lambda tx: files.withdraw_merge(tx, WithdrawMerge(story.stream, "first")))
    world.commit(lambda tx: files.record_merge(tx, RecordMerge(story.stream, "second", "task", stored, proof, 1)))
    story.work(proof, citations=["https://example.org/vat"])
    story.do(lambda mission: [DirectoryReleased(volume="lost")])

    fixed = o.CheckResult(id="c1", met=True, tests=RunFindings(met_at_start=False, tally="1 fixed"))
    story.finish(story.claim("checks"), o.Checked(results=[fixed], files_at=story.mission.version))
    pointers = {"c1": [o.Pointer(kind="file", name="vat.py", lines=(1, 1), confirmed=True)]}
    story.finish(story.claim("evaluation"), o.InformedJudgement(verdict="satisfied", pointers=pointers))
    story.do(lambda mission: [ChangesCommitted(commit="c3", branch="vat")])


def usage_with_no_price(world):
    story = Story(world, kind="batch", tasks=[{"key": "a"}, {"key": "b"}], worker="external")
    done, usage = o.Done(result=o.Result()), o.Usage(model="unlisted", input_tokens=10)
    proof = story.claim("task")
    story.do(lambda mission: budget.report_spend(mission, proof.job, 1200, Decimal("2.5")))
    world.commit(lambda tx: world.jobs.finish(tx, FinishJob(proof, done, usage)))
    story.send(ResumeMission, prices={"unlisted": MODELS.prices["claude-haiku-4-5"]})


async def administer(engine):
    request = Request(HOST_ADMIN)
    grant = await engine.workspaces.make_token(request, MakeToken("auditor", "audra"))
    await engine.workspaces.revoke_token(request, RevokeToken(grant.id))
    servers = {"files": {"command": "files-server", "args": ["--root", "/srv"]}}
    await engine.workspaces.save_agent(request, SaveAgent(Profile(name="writer", mcp_servers=servers)))
    await engine.workspaces.save_agent(request, SaveAgent(Profile(name="visitor", acp="opencode")))
    await engine.workspaces.remove_agent(request, RemoveAgent("writer"))
    await engine.workspaces.grant_credits(Request(HOST_ADMIN, Key(b"secret", "body")), GrantCredits(Decimal(5)))
    settings = WorkspaceSettings(
        limits={"active_missions": 2, "credits_per_day": "12.5"}, retention_days=30, allow_run=True
    )
    await engine.workspaces.configure(request, ConfigureWorkspace("leaver", settings))
    await workspace_secrets.save(engine.writer, request, SaveSecret("TOKEN", "a value", workspace="leaver"))
    await workspace_secrets.rotate(engine.writer, request)
    await workspace_secrets.remove(engine.writer, request, RemoveSecret("TOKEN", workspace="leaver"))
    await engine.missions.start(
        Request(Actor("ada", "leaver", "operator")), StartMission(MissionSpec(goal="Count", kind="goal"))
    )
    await engine.workspaces.delete(request, DeleteWorkspace("leaver"))
    await keys.signing_key(engine.writer, engine.settings.home)
    await keys.retire_keys(engine.writer, request)

    await engine.conversations.post(request, PostMessage("general", "Say hello"))
    chat = conversation_stream("default", "general")
    proof = await engine.writer.submit(lambda tx: jobs.claim(tx, chat, due.CLASSIFY, "lease", 60))
    await engine.writer.submit(lambda tx: engine.jobs.finish(tx, FinishJob(proof, o.Classified(size="simple"))))


async def schedule(engine, world):
    commands, request = ScheduleCommands(engine.missions), Request(HOST_ADMIN)
    spec = MissionSpec(goal="Report", tasks=[{"key": "a"}], worker="external")
    name = (await commands.add(request, AddSchedule("* * * * *", "Europe/Berlin", spec))).added.id
    for _ in range(2):  # the second time overlaps
        world.now += timedelta(minutes=1)
        await commands.fire("default", (await engine.repository.get(schedule_stream("default"))).state[name])
    await commands.pause_or_resume(request, PauseSchedule(name))
    await commands.pause_or_resume(request, ResumeSchedule(name))
    await commands.remove(request, RemoveSchedule(name))


async def audit_and_erase(engine):
    writer, host, tenant = engine.writer, Request(HOST_ADMIN), Request(HOST_ADMIN._replace(workspace="left"))
    webhook = await endpoints.add_webhook(writer, host, AddWebhook("https://example.org/hook"), lambda *_: None)
    await endpoints.save_channel(writer, host, SaveChannel("team", "json://example.org"), lambda *_: asyncio.sleep(0))
    await endpoints.retry(writer, host, RetryDeliveries("channel", "team"))
    await endpoints.remove(writer, host, RemoveEndpoint("channel", "team"))
    await endpoints.remove(writer, host, RemoveEndpoint("webhook", webhook.name))
    await exports.checkpoint(writer, engine.settings.home, host)

    await engine.workspaces.make_token(host, MakeToken("admin", workspace="left"))
    spec = MissionSpec(goal="Be erased", tasks=[{"key": "a"}], worker="external")
    mission = await engine.missions.start(tenant, StartMission(spec))
    await engine.missions.send(tenant, CancelMission(mission.id))
    await exports.export(writer, engine.settings.home, tenant, mission)
    await exports.record_download(writer, tenant, mission.id, "file", "report.md")
    await engine.eraser.erase(tenant, EraseMission(mission.id, "asked to"))
    await engine.conversations.post(tenant, PostMessage("room", "/goal status"))
    await engine.workspaces.delete(host, DeleteWorkspace("left"))
    await engine.eraser.erase_workspace(tenant, "left", "it has left")


async def make(home, folder):
    engine = Engine(Settings(home=home, database_url=None, kafka=None), roles=(), clock=lambda: world.now)
    world = StoredWorld(engine.database.recorder)
    world.grant(Decimal(1000))
    report = eventful_tasks(world)
    eventful_judging(report)
    studied = research(world)
    eventful_files(world)
    usage_with_no_price(world)
    async with engine:
        await administer(engine)
        await schedule(engine, world)
        await audit_and_erase(engine)
        await exports.export(engine.writer, home, Request(HOST_ADMIN), report.mission)
        await exports.record_download(engine.writer, Request(HOST_ADMIN), report.mission.id, "file", "report.md")
        records = map(codec.decode, await engine.repository.stored(report.stream))
        then = next(record.version for record in records if isinstance(record.event, TaskFailed))
        await engine.forks.fork(Request(HOST_ADMIN), ForkMission(report.mission.id, then))
        await purges.purge(
            engine.missions, engine.directories, Request(HOST_ADMIN), PurgeMission(studied.mission.id, "retention")
        )
        key, shown = await keys.signing_key(engine.writer, home), {}
        for stream in await engine.database.streams("mission/default/"):
            mission = (await engine.repository.get(stream)).state
            await save(folder / f"{mission.id}.jsonl", write_export(engine.database, stream, key, world.now))
            shown[mission.id] = detail.show(mission).model_dump(mode="json")
        announce(engine.database, world.now)
        await save(folder / "checkpoint", write_checkpoint(engine.database, key, world.now))
        await engine.projector.catch_up()
    (folder / "public-key").write_text(keys.public_half(key) + "\n")
    (folder / "missions.json").write_text(json.dumps(shown, indent=1) + "\n")
    with (
        closing(sqlite3.connect(home / "missionlog.db")) as store,
        closing(sqlite3.connect(folder / "store.db")) as copy,
    ):
        store.backup(copy)


async def save(file, lines):
    file.write_bytes(b"".join([line async for line in lines]))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(make(Path(scratch), Path(sys.argv[1])))
