"""Whoever can write to the database must not be able to pass a change off as an erasure."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from missionlog.store.erasure.replacements import Replacements
from missionlog.store.log.stored import StoredEvent
from tests.audit.histories import execute
from tests.erasure.canaries import full_of

REPLACE = "UPDATE missionlog_events SET topic = ?, state = ? WHERE originator_id = ? AND originator_version = ?"


def edit(topic, mark, old, new):
    def change(store):
        edited = f"state = CAST(replace(state, '{old}', '{new}') AS BLOB)"
        store.execute(f"UPDATE missionlog_events SET {edited} WHERE topic = ? AND instr(state, ?)", (topic, mark))

    return change


def erase_an_approval(erasure):
    def change(store):
        [row] = store.execute("SELECT * FROM missionlog_events WHERE topic = 'ApprovalDecided'")
        replacements = Replacements(*erasure)
        replacements.erase(StoredEvent(*row))
        [(stream, version, topic, state)] = replacements.rows
        store.execute(REPLACE, (topic, state, stream, version))

    return change


def test_what_poses_as_an_erasure_is_caught(server, home, tmp_path, monkeypatch, missionlog):
    server.client.grant_credits(100)
    erased, _ = (full_of(word, server, server.client) for word in ("first", "second"))
    (tmp_path / "checkpoint").write_bytes(b"".join(server.client.checkpoint()))
    server.client.erase(erased.id, "asked to")
    stream = f"mission/default/{erased.id}"

    forgeries = {
        "no erasure accounts": erase_an_approval(("mission/default/m0", 9)),
        "was replaced: no erasure": erase_an_approval((stream, erased.version + 1)),  # a real one, of another mission
        "was replaced": lambda store: store.execute("DELETE FROM missionlog_events WHERE topic = 'MissionErased'"),
        "its signature does not match": edit("MissionErased", b"signature", '"actor":"admin"', '"actor":"dana"'),
        "replaced was edited": edit("CreditsCharged", b"erasure", '"cost":"1', '"cost":"0'),
    }
    for number, (fault, forge) in enumerate(forgeries.items()):
        (copy := tmp_path / str(number)).mkdir()
        shutil.copytree(home / "keys", copy / "keys")
        execute(server, f"VACUUM INTO '{copy}/missionlog.db'")
        with closing(sqlite3.connect(copy / "missionlog.db")) as store, store:
            forge(store)
        monkeypatch.setenv("MISSIONLOG_HOME", str(copy))
        verified = missionlog("verify", "--store", "--checkpoint", tmp_path / "checkpoint")
        assert (verified.code, fault in " ".join(verified.out.split())) == (1, True), verified.out


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_an_erasure_by_a_key_that_the_checkpoint_lacks_needs_that_key(
    any_server, start_server, database_url, tmp_path, missionlog
):
    """A forger can run missionlog itself on the database, with a data directory of their own."""
    mission = any_server.run(goal="Greet", tasks=[{"key": "greet", "run": "true"}])
    (tmp_path / "before").write_bytes(b"".join(any_server.client.checkpoint()))
    stranger = start_server(database_url=database_url, home=tmp_path / "stranger", roles={"api"}).client
    stranger.erase(mission.id)
    (tmp_path / "after").write_bytes(b"".join(any_server.client.checkpoint()))

    verified = missionlog("verify", "--store", "--checkpoint", tmp_path / "before")
    assert (verified.code, "not trusted" in " ".join(verified.out.split())) == (1, True)
    keys = [part for key in stranger.signing_keys() for part in ("--key", key.public_key)]
    assert missionlog("verify", "--store", "--checkpoint", tmp_path / "before", *keys).code == 0
    assert missionlog("verify", "--store", "--checkpoint", tmp_path / "after").code == 0
