"""One contract for both databases."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import orjson
import psycopg
import pytest
import sqlalchemy as sql

from missionlog.domain.mission.events import SignalSent
from missionlog.store.errors import Unavailable, Undecodable
from missionlog.store.log import codec
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower
from missionlog.store.log.stored import StoredEvent
from missionlog.store.tables import heartbeats, schema
from tests.support.ports import free_port


@pytest.fixture
def location(database_url, tmp_path):
    return database_url or tmp_path / "odd name?#.db"


@pytest.fixture
def open_database(location):
    opened = []
    yield lambda: opened.append(Database(location)) or opened[-1]
    for database in opened:
        database.close()


@pytest.fixture
def database(open_database):
    return open_database()


def rows(stream, *versions):
    return [(stream, version, "Noted", f"{stream}{version}".encode()) for version in versions]


async def everything(database):
    return [event.state.decode() for event in (await database.read(0, 1000)).events]


async def test_an_append_writes_several_streams_and_their_blobs_at_once(database):
    appended = await database.append({"a": 0, "b": 0}, rows("a", 1, 2) + rows("b", 1), {("a", "h"): b"\x00\xff"})
    assert (list(appended.stale), appended.head) == ([], await database.head())
    assert await everything(database) == ["a1", "a2", "b1"]
    assert await database.blobs("a", ["h", "absent"]) == {"h": b"\x00\xff"}
    assert await database.blobs("b", ["h"]) == {}


async def test_a_stale_stream_is_named_and_nothing_is_written_even_if_it_was_only_read(database):
    await database.append({"a": 0}, rows("a", 1), {})
    appended = await database.append({"a": 0, "b": 0}, rows("b", 1), {("b", "h"): b"x"})
    assert list(appended.stale) == list((await database.append({"a": 0}, [], {})).stale) == ["a"]
    assert (await everything(database), await database.blobs("b", ["h"])) == (["a1"], {})


async def test_streams_are_read_from_a_version_and_the_log_from_a_position(database):
    first = await database.append({"s/b": 0}, rows("s/b", 1, 2), {})
    await database.append({"s/a": 0, "s/b": 2, "s0": 0}, rows("s/a", 1) + rows("s/b", 3) + rows("s0", 1), {})
    later = database.recorder.select_after({"s/b": 1, "s/a": 0, "absent": 0})
    assert sorted(event.state for event in later) == [b"s/a1", b"s/b2", b"s/b3"]
    changes = await database.changes(first.head, limit=2)
    assert (changes.versions, changes.at_head) == ({"s/a": 1, "s/b": 3}, False)
    assert (await database.changes(changes.position)).versions == {"s0": 1}
    assert await database.streams("s/") == ["s/b", "s/a"]


async def test_a_heartbeat_renews_its_row(database):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    for minutes in (1, 2):
        await heartbeats.renew(database, {"lease": now + timedelta(minutes=minutes), "old": now})
    await heartbeats.forget_expired(database, now + timedelta(seconds=1))
    assert await heartbeats.renewals(database, ["lease", "old"]) == {"lease": now + timedelta(minutes=2)}


async def test_a_follower_hears_of_another_processs_commit(open_database):
    follower = Follower(open_database())
    following = asyncio.create_task(follower.run())
    appended = await open_database().append({"a": 0}, rows("a", 1), {})
    assert await asyncio.wait_for(follower.beyond(0), 60) == appended.head
    following.cancel()


def test_first_starts_at_the_same_moment_do_not_collide(location):
    with ThreadPoolExecutor(6) as pool:
        databases = list(pool.map(Database, [location] * 6))
    for number, database in enumerate(databases):
        assert not database.recorder.append({"a": number}, rows("a", number + 1), {}).stale
        database.close()


async def test_a_store_from_a_newer_version_is_refused(database, location):
    await database.execute(sql.update(schema.cursors).where(schema.cursors.c.name == "format").values(position=99))
    with pytest.raises(Undecodable, match="upgrade"):
        Database(location)


@pytest.mark.parametrize("ending", ["commit", "rollback"])
async def test_no_follower_skips_an_append_that_held_its_transaction_open(postgres, ending):
    url = postgres.new_database()
    database = Database(url)
    with psycopg.connect(url) as slow:
        slow.execute("SELECT missionlog_append('', '{a}', '{0}', '{a}', '{1}', '{Noted}', '{a1}', '{}', '{}', '{}')")
        later = asyncio.create_task(database.append({"b": 0}, rows("b", 1), {}))
        while not slow.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]:
            assert not later.done(), "the later append overtook the open one"
            await asyncio.sleep(0.01)
        assert await everything(database) == []
        getattr(slow, ending)()
    await later
    assert await everything(database) == (["a1", "b1"] if ending == "commit" else ["b1"])
    database.close()


async def test_an_append_that_was_given_up_leaves_no_answer_for_the_next(postgres):
    url = postgres.new_database()
    with closing(Database(url)) as database:
        with psycopg.connect(url) as slow:
            slow.execute("SELECT missionlog_append('', '{}', '{}', '{a}', '{1}', '{Noted}', '{a1}', '{}', '{}', '{}')")
            given_up = asyncio.create_task(database.append({"a": 0}, rows("a", 1), {}))
            while not slow.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]:
                await asyncio.sleep(0.01)
            given_up.cancel()
            await asyncio.wait([given_up])
        large = {("b", "h"): b"x" * 2**24}  # more than a socket takes at once
        first, second = await asyncio.gather(
            database.append({"b": 0}, rows("b", 1), large), database.append({"b": 0}, rows("b", 1), {})
        )
        assert (list(first.stale), list(second.stale)) == ([], ["b"])
        assert await database.blobs("b", ["h"]) == {"h": large["b", "h"]}


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
async def test_an_append_sees_what_was_committed_while_it_waited_whatever_the_databases_isolation(postgres, isolation):
    url = with_setting(postgres, "default_transaction_isolation", isolation)
    database = Database(url)
    with psycopg.connect(url) as slow:
        slow.execute("SELECT missionlog_append('', '{a}', '{0}', '{a}', '{1}', '{Noted}', '{a1}', '{}', '{}', '{}')")
        later = asyncio.create_task(database.append({"a": 0, "b": 0}, rows("b", 1), {}))
        while not slow.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]:
            await asyncio.sleep(0.01)
    assert list((await later).stale) == ["a"]
    assert await database.query(sql.text("SHOW transaction_isolation")) == [("read committed",)]
    database.close()


@pytest.mark.parametrize(("given", "used"), [("off", "on"), ("local", "local"), ("remote_apply", "remote_apply")])
def test_a_commit_waits_for_the_disk_whatever_the_databases_default(postgres, given, used):
    database = Database(with_setting(postgres, "synchronous_commit", given))
    assert database.recorder._select("SHOW synchronous_commit") == [(used,)]
    database.close()


async def test_a_connection_to_a_server_that_has_become_read_only_is_given_up(postgres):
    """After a failover, the same URL may lead to the new primary."""
    url = postgres.new_database()
    Database(url).close()
    with psycopg.connect(url, autocommit=True) as admin:
        database = Database(url)
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
        database.engine.dispose()
        writes = [
            lambda: database.append({"a": 0}, rows("a", 1), {}),
            lambda: heartbeats.renew(database, {"lease": datetime.now(UTC)}),
        ]
        for write in writes:
            with pytest.raises(Unavailable, match="read-only"):
                await write()
        admin.execute(f"ALTER DATABASE {admin.info.dbname} RESET default_transaction_read_only")
    for write in writes:
        await write()
    assert await everything(database) == ["a1"]
    database.close()


def test_an_ordinary_user_reads_an_identity_that_no_copy_has(postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as admin:
        name = admin.info.dbname
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{postgres.password}'")
        admin.execute(f"ALTER DATABASE {name} OWNER TO {name}")

    def identity(url):
        with closing(Database(url.replace("//postgres:", f"//{name}:"))) as database:
            return database.recorder.identity()

    original = identity(url)
    with psycopg.connect(postgres.new_database(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name} OWNER {name}")
    assert identity(url) == original != identity(url + "_copy")


def with_setting(postgres, name, value):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {name} = '{value}'")
    return url


@pytest.mark.parametrize(
    "url",
    [f"postgresql://me:s3cret@127.0.0.1:{free_port()}/db", "postgresql://me:s3cret@[/db"],
    ids=["down", "unreadable"],
)
def test_a_database_that_cannot_be_opened_is_named_without_its_password(url):
    with pytest.raises(Unavailable) as error:
        Database(url)
    assert "s3cret" not in str(error.value)


def stored(event, **changes):
    body = orjson.loads(codec.encode(event, "mission/w/m/1", "2030-01-01T00:00:00+00:00", "me", None, "c", ""))
    return StoredEvent("mission/w/m", 1, "SignalSent", orjson.dumps(body | changes))


def test_any_json_comes_back_as_it_was_stored():
    event = SignalSent(name="go", data={"_type_": "uuid_hex", "_data_": ["\0", 2**63, 1.0, "é😀"]})
    assert codec.decode(stored(event)).event == event


@pytest.mark.parametrize("change", [{"type": "os.system"}, {"schema": 2}, {"data": {"name": "go", "later": 1}}])
def test_an_unknown_name_schema_or_field_is_refused_and_never_guessed_at(change):
    with pytest.raises(Undecodable, match="mission/w/m/1"):
        codec.decode(stored(SignalSent(name="go"), **change))


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
async def test_a_database_that_is_not_in_utf8_holds_any_text_or_is_refused(postgres, encoding):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {connection.info.dbname}_other ENCODING {encoding} TEMPLATE template0")
    if encoding == "LATIN1":
        with pytest.raises(Unavailable, match="UTF8"):
            Database(url + "_other")
        return
    database = Database(url + "_other")
    await database.append({"a→": 0}, rows("a→", 1), {})
    assert (await database.changes(0)).versions == {"a→": 1}
    database.close()
