"""Group commit, with the faults that a database can have."""

import asyncio
import sqlite3
from itertools import pairwise

import orjson
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from bench import standins
from missionlog.app.engine import Engine
from missionlog.app.settings import Settings
from missionlog.commands.handlers.workspaces import HOST_ADMIN
from missionlog.commands.messages.missions import StartMission
from missionlog.commands.messages.steering import AddTask, LaunchMission, PauseMission, ResumeMission, SteerMission
from missionlog.commands.runtime.requests import Key, Request
from missionlog.domain.mission.spec import MissionSpec, TaskSpec
from missionlog.domain.shared.errors import Conflict, Invalid, Refusal
from missionlog.store.errors import Unavailable, Uncertain
from missionlog.store.log import cache, codec
from missionlog.store.log.repository import fold
from missionlog.store.log.streams import Stream, mission_stream
from tests.support.servers import EXTERNAL

WAITING = MissionSpec(goal="Wait", tasks=[{"key": "a"}], **EXTERNAL)


def request(key=None):
    return Request(HOST_ADMIN, key and Key(key.encode(), "body"))


@pytest.fixture
async def engine(database_url, logged_errors):
    async with Engine(Settings(database_url=database_url), executors=standins.EXECUTORS) as running:
        yield running


def count_commits(engine):
    commits = []
    engine.writer.on_commit.append(commits.append)
    return commits


async def stored(engine, mission):
    return await engine.repository.stored(mission_stream("default", mission.id))


async def test_the_reference_mission_takes_nine_commits(engine):
    commits = count_commits(engine)
    mission = await standins.Starter(engine).run()
    assert (mission.status, mission.iteration, len(commits)) == ("satisfied", 2, 9)


async def test_each_event_holds_the_hash_of_the_one_before_and_names_its_cause(engine):
    events = await stored(engine, await standins.Starter(engine).run())
    assert all(orjson.loads(new.state)["prev"] == codec.hash_of(old.state) for old, new in pairwise(events))
    records = {record.id: record for record in map(codec.decode, events)}
    assert len({record.correlation for record in records.values()}) == 1
    for record in records.values():
        if type(record.event).__name__ == "TaskCompleted":
            assert type(cause := records[record.cause].event).__name__ == "TaskStarted"
            assert cause.key == record.event.key


async def test_waiting_commands_share_a_commit_and_a_bad_one_spoils_no_other(engine):
    mission = await engine.missions.start(request(), StartMission(WAITING))
    commits = count_commits(engine)
    answers = await asyncio.gather(
        engine.missions.send(request(), SteerMission(mission.id, "one")),
        engine.missions.send(request(), SteerMission(mission.id, "\ud800")),
        engine.missions.send(request(), LaunchMission(mission.id)),
        engine.missions.send(request(), SteerMission(mission.id, "two")),
        return_exceptions=True,
    )
    assert (type(answers[1]), type(answers[2]), len(commits)) == (Invalid, Conflict, 1)
    assert [said.text for said in answers[3].people.steering] == ["one", "two"]


@pytest.mark.parametrize("landed", [True, False])
async def test_a_commit_whose_answer_was_lost_takes_effect_once(engine, landed):
    mission = await engine.missions.start(request(), StartMission(WAITING))
    append, faults = engine.database.append, [Unavailable("still down"), Uncertain("the connection broke")]

    async def flaky(*arguments):
        if landed and len(faults) == 2:
            await append(*arguments)
        if faults:
            raise faults.pop()
        return await append(*arguments)

    engine.database.append = flaky
    await engine.missions.send(request(), SteerMission(mission.id, "once"))
    assert [event.topic for event in await stored(engine, mission)].count("MissionSteered") == 1


@pytest.mark.parametrize("part", ["append", "claim", "load"])
async def test_a_fault_that_nobody_foresaw_is_the_answer_and_no_command_hangs(engine, part, logged_errors):
    mission = await engine.missions.start(request(), StartMission(WAITING))
    engine.repository.cache.forget(mission_stream("default", mission.id))

    def broken(*_):
        raise MemoryError

    with pytest.MonkeyPatch.context() as patch:
        owner, name = {
            "append": (engine.database, "append"),
            "claim": (engine.dispatcher, "claim"),
            "load": (engine.database.recorder, "select_after"),
        }[part]
        patch.setattr(owner, name, broken)
        with pytest.raises(MemoryError):
            await asyncio.wait_for(engine.missions.send(request(), SteerMission(mission.id, "lost")), 20)
    after = await engine.missions.send(request(), SteerMission(mission.id, "kept"))
    assert [said.text for said in after.people.steering] == ["kept"]
    assert {record.exc_info[0] for record in logged_errors} == {MemoryError}
    logged_errors.clear()


async def test_a_commit_stays_far_below_what_postgresql_takes_in_one_statement(engine, monkeypatch):
    """Past 1 GB it hangs up, which would look like an outage and be tried again for ever."""
    monkeypatch.setattr("missionlog.commands.runtime.writer.MAX_BATCH_BYTES", 25_000)
    monkeypatch.setattr("missionlog.commands.runtime.batch.MAX_COMMAND_BYTES", 50_000)
    mission = await engine.missions.start(request(), StartMission(WAITING))
    commits = count_commits(engine)
    await asyncio.gather(*(engine.missions.send(request(), SteerMission(mission.id, "x" * 10_000)) for _ in range(9)))
    assert [len(batch.rows) for batch in commits] == [3, 3, 3]
    with pytest.raises(Invalid, match="limited to"):
        await engine.missions.send(request(), SteerMission(mission.id, "x" * 50_000))
    with pytest.raises(Invalid, match="limited to"):
        await engine.writer.submit(lambda tx: tx.save_blob("owner", b"x" * 50_001))
    assert len(commits) == 3


async def test_a_full_disk_refuses_commands_loses_nothing_and_passes(home, logged_errors):
    async with Engine(Settings()) as engine:
        mission = await engine.missions.start(request(), StartMission(WAITING))
        writer: sqlite3.Connection = engine.database.recorder._writer
        writer.execute("PRAGMA max_page_count = 1")  # which SQLite reads as: no page more than it has
        with pytest.raises(Unavailable, match="full"):
            await engine.missions.send(request(), SteerMission(mission.id, "x" * 100_000))
        writer.execute("PRAGMA max_page_count = 1000000")
        after = await engine.missions.send(request(), SteerMission(mission.id, "room again"))
        assert ([said.text for said in after.people.steering], after.version) == (["room again"], mission.version + 1)


def test_two_writers_on_one_database_behave_as_one(database_url, logged_errors):
    """Neither follows the log, so each keeps deciding on a cache that the other has made stale."""
    runner = asyncio.Runner()
    engines = [Engine(Settings(database_url=database_url), roles=()) for _ in range(2)]
    for engine in engines:
        runner.run(engine.__aenter__())
    keys = iter(range(10**9))

    class TwoWriters(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.mission = runner.run(engines[0].missions.start(request(), StartMission(WAITING)))
            self.said, self.tasks, self.paused = [], {"a"}, False

        def together(self, *commands):
            async def run():
                return await asyncio.gather(*commands, return_exceptions=True)

            return runner.run(run())

        @rule(who=st.lists(st.sampled_from(engines), min_size=1, max_size=4))
        def steer_at_once(self, who):
            texts = [f"text {next(keys)}" for _ in who]
            answers = self.together(
                *(e.missions.send(request(), SteerMission(self.mission.id, t)) for e, t in zip(who, texts, strict=True))
            )
            assert not any(isinstance(answer, Exception) for answer in answers)
            self.said += texts

        @rule()
        def both_retry_one_request(self):
            text = f"text {next(keys)}"
            answers = self.together(
                *(engine.missions.send(request(text), SteerMission(self.mission.id, text)) for engine in engines)
            )
            assert not any(isinstance(answer, Exception) for answer in answers)
            self.said.append(text)

        @rule(key=st.sampled_from("abcd"))
        def both_add_one_task(self, key):
            task = TaskSpec(key=key)
            answers = self.together(
                *(engine.missions.send(request(), AddTask(self.mission.id, task)) for engine in engines)
            )
            assert sum(isinstance(answer, Refusal) for answer in answers) == (2 if key in self.tasks else 1)
            self.tasks.add(key)

        @rule(engine=st.sampled_from(engines), paused=st.booleans())
        def pause_or_resume(self, engine, paused):
            """On a stale cache this looks like a no-op, which must not be believed."""
            command = PauseMission if paused else ResumeMission
            runner.run(engine.missions.send(request(), command(self.mission.id)))
            self.paused = paused

        def teardown(self):
            stream = mission_stream("default", self.mission.id)
            replayed = fold(Stream(stream), runner.run(stored(engines[0], self.mission)))
            mission = replayed.state
            assert sorted(said.text for said in mission.people.steering) == sorted(self.said)
            assert (set(mission.graph.newest), mission.pause is not None) == (self.tasks, self.paused)
            assert all(runner.run(engine.repository.get(stream)) == replayed for engine in engines)

    try:
        run_state_machine_as_test(TwoWriters, settings=settings(max_examples=20, stateful_step_count=12))
    finally:
        for engine in engines:
            runner.run(engine.__aexit__())
        runner.close()


async def test_a_command_that_reads_more_than_the_cache_holds_is_answered(database_url, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 32_000)
    async with Engine(Settings(database_url=database_url), roles={"api"}) as engine, asyncio.timeout(10):
        missions = [await engine.missions.start(request(), StartMission(WAITING)) for _ in range(50)]
        streams = [mission_stream("default", mission.id) for mission in missions]
        assert await engine.writer.submit(lambda tx: [tx.stream(each).state for each in streams]) == missions
        assert sum(engine.repository.cached(each) is not None for each in streams) <= 32
