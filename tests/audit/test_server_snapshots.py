"""A server saves snapshots and starts from them, and the record owes nothing to them."""

import zlib
from functools import partial

import pytest

from missionlog.app import core
from missionlog.commands.handlers import exports
from missionlog.commands.handlers.workspaces import HOST_ADMIN
from missionlog.commands.runtime.requests import Request
from missionlog.store.errors import Undecodable
from missionlog.store.log.snapshots import Snapshots
from tests.audit.histories import SECRET, execute, report
from tests.support.servers import eventually


@pytest.fixture(autouse=True)
def _a_snapshot_at_every_event(monkeypatch):
    monkeypatch.setattr(core, "Snapshots", partial(Snapshots, every=1))
    monkeypatch.setattr("missionlog.store.log.snapshots.BYTES_AN_EVENT", 10**9)


def saved(server, mission):
    query = "SELECT content FROM missionlog_snapshots WHERE stream LIKE :id AND version = :version"
    return eventually(lambda: execute(server, query, id=f"mission/%{mission.id}", version=mission.version))


def test_no_snapshot_holds_what_a_purge_removes(server):
    mission = report(server)
    saved(server, mission)
    assert any(SECRET.encode() in content for (content,) in execute(server, "SELECT content FROM missionlog_blobs"))
    held = [zlib.decompress(content[32:]) for (content,) in execute(server, "SELECT content FROM missionlog_snapshots")]
    assert any(mission.id.encode() in state for state in held)
    assert not any(SECRET.encode() in state for state in held)


def test_a_restarted_server_uses_its_snapshot_and_a_check_or_an_export_does_not(server, missionlog, home):
    mission = report(server)
    saved(server, mission)
    shown = server.client.mission(mission.id)
    third = f"originator_id = 'mission/default/{mission.id}' AND originator_version = 3"
    [(state,)] = execute(server, f"SELECT state FROM missionlog_events WHERE {third}")
    unreadable = state.replace(b'"data":{', b'"data":{"unknown":1,')
    execute(server, f"UPDATE missionlog_events SET state = :state WHERE {third}", state=unreadable)
    server.restart()
    assert server.client.mission(mission.id) == shown

    async def export():
        running = server.engine
        state = (await running.repository.get(f"mission/default/{mission.id}")).state
        return [line async for line in await exports.export(running.writer, home, Request(HOST_ADMIN), state)]

    with pytest.raises(Undecodable, match=f"{mission.id}/3"):
        server.call(export())
    for checked in (missionlog("verify", "--store"), missionlog("rebuild")):
        assert (checked.code != 0, f"{mission.id}/3" in checked.out + checked.err) == (True, True)
