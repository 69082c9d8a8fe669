"""A snapshot gives what a replay gives, or it is not used."""

import asyncio
import pickle
import shutil
import zlib
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sql
from hypothesis import settings
from hypothesis.stateful import invariant, run_state_machine_as_test

from missionlog.domain.mission.rules import waits
from missionlog.domain.shared.structs import replace
from missionlog.store.errors import Undecodable
from missionlog.store.log import codec, snapshot_codec, snapshots
from missionlog.store.log.database import Database
from missionlog.store.log.repository import Repository, fold
from missionlog.store.log.snapshot_codec import SnapshotCodec
from missionlog.store.log.snapshots import Snapshots, table
from missionlog.store.log.streams import Stream
from missionlog.store.tables.schema import EVENTS
from tests.domain import test_laws
from tests.support.story import Story

EVERY = 10
SAVED = sorted((Path(__file__).parents[1] / "formats").glob("*/store.db"))


class Log:
    """One mission in a real database."""

    def __init__(self, database):
        self.database, self.story = database, Story()
        self.stream, self.version = self.story.stream, 0

    async def grow_to(self, version, payload="first"):
        while self.story.mission.version < version:
            self.story.do(waits.send_signal, f"s{self.story.mission.version}", payload)
        rows = [row for row in self.story.world.rows if row[0] == self.stream and row[1] > self.version]
        await self.database.append({}, rows, {})
        self.version = version

    async def cut_to(self, version):
        await self.database.execute(sql.text(f"DELETE FROM {EVENTS} WHERE originator_version > {version}"))
        world, self.version = self.story.world, version
        world.rows = [row for row in world.rows if row[1] <= version]
        world.restart()

    def repository(self, secret="secret"):
        return Repository(self.database, Snapshots(self.database, secret, EVERY))

    async def load(self, repository=None):
        """How many events were folded to give the stream, which must be as a replay gives it."""
        decoded, decode = [], codec.decode
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(codec, "decode", lambda stored: decoded.append(stored) or decode(stored))
            loaded = await (repository or self.repository()).get(self.stream)
        assert loaded == self.story.world.replayed(self.stream)
        await self.saved()
        return len(decoded)

    async def saved(self):
        await asyncio.wrap_future(self.database.in_background(lambda: None))
        return [row.version for row in await self.database.query(sql.select(table.c.version))]

    async def overwrite(self, content):
        await self.database.execute(sql.update(table).values(content=content))


@pytest.fixture
def log(database_url, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "BYTES_AN_EVENT", 10**9)
    with closing(Database(database_url or tmp_path / "log.db")) as database:
        yield Log(database)


@pytest.fixture
async def long(log):
    """It has a snapshot of its 25 events."""
    await log.grow_to(25)
    assert await log.load() == 25
    return log


async def test_a_cold_load_folds_only_the_events_since_the_snapshot(long):
    assert await long.load() == 0
    await long.grow_to(28)
    assert (await long.load(), await long.saved()) == (3, [25])
    await long.grow_to(60)
    assert (await long.load(), await long.saved()) == (35, [60])


async def test_a_run_of_writes_is_saved_and_a_large_state_less_often(log, monkeypatch):
    repository, seen = log.repository(), set()
    for version in range(5, 45):
        if version == 25:
            monkeypatch.setattr(snapshots, "BYTES_AN_EVENT", 1)
        await log.grow_to(version)
        repository.keep(log.story.world.streams[log.stream])
        seen.update(await log.saved())
    assert seen == {10, 20, 30}
    assert await log.load() == 14


async def test_a_short_mission_costs_one_query_and_has_no_snapshot(log, monkeypatch):
    await log.grow_to(EVERY - 1)
    repository = log.repository()
    with monkeypatch.context() as patch:
        patch.delattr(log.database, "engine")
        patch.setattr(log.database.recorder, "select_events", None)
        assert (await repository.get(log.stream)).version == EVERY - 1
    assert await log.saved() == []


@pytest.mark.parametrize("length", [20, 25, 30])
async def test_a_snapshot_of_events_that_a_restore_lost_is_not_used(long, length):
    await long.cut_to(15)
    await long.grow_to(length, "second")
    assert (await long.load(), await long.saved()) == (length, [length])


async def test_a_damaged_or_forged_or_misplaced_snapshot_is_ignored_and_replaced(long):
    true = long.story.world.replayed(long.stream)
    sealed = SnapshotCodec("secret").encode(true)
    forged = replace(true, state=replace(true.state, version=999))
    for content in (
        b"",
        sealed[:-1],
        sealed[:32] + zlib.compress(pickle.dumps(forged)),
        SnapshotCodec("a guess").encode(forged),
        SnapshotCodec("secret").encode(replace(forged, id="mission/default/other")),
        SnapshotCodec("secret").encode(replace(true, state=print)),
    ):
        await long.overwrite(content)
        assert (await long.load(), await long.load()) == (25, 0)


@pytest.mark.parametrize("held", [print, Path, fold, waits.send_signal])
def test_even_a_sealed_snapshot_can_name_only_the_classes_of_state(held):
    sealing = SnapshotCodec("secret")
    with pytest.raises(pickle.UnpicklingError, match="a snapshot may not hold"):
        sealing.decode(sealing.encode(Stream("s/a", state=held)))


async def test_a_snapshot_that_other_code_made_is_not_used(long, monkeypatch):
    monkeypatch.setattr(snapshot_codec, "code_mark", lambda: b"another")
    assert (await long.load(), await long.load(), await long.saved()) == (25, 0, [25])


def test_the_mark_changes_with_a_fold(tmp_path, monkeypatch):
    copy = shutil.copytree(snapshot_codec.domain.__path__[0], tmp_path / "domain")
    before, mark = snapshot_codec.code_mark(), snapshot_codec.code_mark.__wrapped__
    monkeypatch.setattr(snapshot_codec, "domain", SimpleNamespace(__path__=[copy]))
    assert mark() == before
    with open(copy / "mission/folds/graph.py", "a") as file:
        file.write("CHANGED = True\n")
    assert mark() != before


async def test_servers_with_different_secrets_keep_one_each_up_to_a_limit(long):
    assert (await long.load(long.repository("other")), await long.load()) == (25, 0)
    for number in range(snapshots.MAKERS_A_STREAM):
        await long.load(long.repository(f"container {number}"))
    assert len(await long.saved()) == snapshots.MAKERS_A_STREAM
    assert await long.load(long.repository("container 0")) == 0


async def test_loads_go_on_without_the_table(long, caplog):
    repository = long.repository()
    await long.database.execute(sql.text(f"DROP TABLE {table.name}"))
    assert await repository.get(long.stream) == long.story.world.replayed(long.stream)
    await asyncio.wrap_future(long.database.in_background(lambda: None))
    assert "could not be read" in caplog.text and "no snapshot of" in caplog.text


async def test_the_past_and_a_repository_for_checks_are_always_replayed(long):
    assert await long.load(Repository(long.database)) == 25
    await long.database.execute(sql.text(f"DELETE FROM {EVENTS} WHERE originator_version = {EVERY}"))
    with pytest.raises(Undecodable, match="is missing"):
        await long.repository().as_of(long.stream, 25)


async def test_a_gap_at_the_end_of_the_first_read_is_not_taken_for_the_end_of_the_stream(log):
    await log.grow_to(25)
    await log.database.execute(sql.text(f"DELETE FROM {EVENTS} WHERE originator_version = {EVERY}"))
    with pytest.raises(Undecodable, match="is missing"):
        await log.repository().get(log.stream)


@pytest.mark.parametrize("store", SAVED, ids=lambda store: store.parent.name)
def test_a_snapshot_at_any_event_of_a_saved_store_goes_on_as_the_replay_does(store, tmp_path):
    sealing, replayed, resumed = SnapshotCodec("secret"), {}, {}
    with closing(Database(Path(shutil.copy(store, tmp_path)))) as database:
        for stored in database.recorder.select_notifications(1, 10**6):
            name = stored.originator_id
            replayed[name] = fold(replayed.get(name, Stream(name)), [stored])
            resumed[name] = sealing.decode(sealing.encode(fold(resumed.get(name, Stream(name)), [stored])))
            assert resumed[name] == replayed[name]
    assert len(replayed) > 5


def test_missions_that_go_on_from_a_snapshot_after_every_step_keep_the_laws_and_equal_a_replay():
    sealing = SnapshotCodec("secret")

    class Resumed(test_laws.Missions):
        @invariant()
        def resume(self):
            for name, stream in self.world.streams.items():
                self.world.streams[name] = sealing.decode(sealing.encode(stream))
                assert self.world.streams[name] == self.world.replayed(name)

    run_state_machine_as_test(Resumed, settings=settings(max_examples=25, stateful_step_count=40))
