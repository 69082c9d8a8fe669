"""What is erased with nobody asking: old missions, deleted workspaces and receipts."""

import pytest

from missionlog.consumers.erasure import retention
from tests.audit.histories import execute
from tests.erasure.canaries import CANARY, files_with, full_of, tables_with
from tests.support.ports import free_port
from tests.support.servers import EXTERNAL, eventually, refusal

DAY_S = 86_400
WAITING = {"goal": CANARY, "tasks": [{"key": "a"}], **EXTERNAL}


@pytest.fixture(autouse=True)
def _quick_ticks(monkeypatch):
    monkeypatch.setattr(retention, "TICK_S", 0.05)


def receipts(server):
    in_log = execute(server, "SELECT count(*) FROM missionlog_events WHERE topic = 'RequestRecorded'")
    return in_log[0][0], execute(server, "SELECT count(*) FROM missionlog_endpoint_receipts")[0][0]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_ended_missions_and_receipts_go_when_their_time_has_come(any_server, clock, tmp_path, missionlog):
    server, tenant = any_server, any_server.client_with("admin", "acme")
    tenant.send("PUT", "/workspaces/acme", {"retention_days": 5})
    old, kept_for_good = full_of(CANARY, server, tenant), full_of("host", server, server.client)
    active = tenant.start({**WAITING, "goal": "Go on"}, key="start")
    server.client.save_channel("team", f"json://127.0.0.1:{free_port()}")
    (tmp_path / "checkpoint").write_bytes(b"".join(server.client.checkpoint()))

    clock.skip(4 * DAY_S)
    recent = full_of("recent", server, tenant)
    eventually(lambda: execute(server, "SELECT 1 FROM missionlog_endpoint_receipt_ages"))
    assert tenant.mission(old.id).settled
    clock.skip(2 * DAY_S)
    [erased] = eventually(lambda: list(tenant.search("MissionErased")))
    assert (erased.subject, erased.actor, erased.data["reason"]) == (old.id, "platform", "retention_days is 5")
    assert {row.id for row in tenant.missions()} == {active.id, recent.id}
    assert tenant.start({**WAITING, "goal": "Go on"}, key="start").id == active.id
    assert tables_with(CANARY, server) == set()

    clock.skip(8 * DAY_S)
    eventually(lambda: receipts(server) == (0, 0))
    assert tenant.start({**WAITING, "goal": "Go on"}, key="start").id != active.id
    assert server.client.mission(kept_for_good.id).settled
    assert missionlog("verify", "--store", "--checkpoint", tmp_path / "checkpoint").code == 0


def test_a_deleted_workspace_is_erased_once_its_jobs_are_over_also_after_a_restart(
    server, clock, home, tmp_path, missionlog
):
    host = server.client
    tenant, neighbour = server.client_with("admin", "acme", CANARY), server.client_with("admin", "acme2")
    host.grant_credits(100, "acme")
    other = full_of("neighbour", server, neighbour)
    full_of(CANARY, server, tenant)
    tenant.claim("task", mission_id=tenant.start(WAITING).id, lease_s=60)
    tenant.upload(CANARY.encode())
    tenant.add_schedule("@yearly", WAITING)
    tenant.say("room", f"/pasue {CANARY}")
    host.save_agent({"name": CANARY, "mcp_servers": {"x": {"command": "true", "args": [CANARY]}}}, "acme")
    host.save_channel(CANARY, f"json://127.0.0.1:{free_port()}/{CANARY}", "acme")
    (tmp_path / "checkpoint").write_bytes(b"".join(host.checkpoint()))
    charged = host.credits("acme").charged

    def count(topic):
        return execute(server, "SELECT count(*) FROM missionlog_events WHERE topic = :topic", topic=topic)[0][0]

    host.send("DELETE", "/workspaces/acme")
    eventually(lambda: count("MissionErased"))
    assert count("WorkspaceErased") == 0  # a worker still holds a job
    server.restart()
    clock.skip(61)
    eventually(lambda: count("WorkspaceErased") and not files_with(CANARY, home))

    assert tables_with(CANARY, server) == set()
    assert host.credits("acme").charged >= charged > 0
    assert neighbour.mission(other.id) == other
    assert refusal(host.make_token, "admin", workspace="acme").status == 409
    verified = missionlog("verify", "--store", "--checkpoint", tmp_path / "checkpoint")
    assert (verified.code, "3 signed erasures" in verified.out) == (0, True), verified.out


def test_a_workspace_that_is_full_can_erase_and_so_gets_all_of_its_room_back(server):
    tenant = server.client_with("admin", "acme")
    server.client.send("PUT", "/workspaces/acme", {"limits": {"stored_bytes": 5_000}})
    for _ in range(2):
        mission = tenant.start({**WAITING, "goal": "Fill it " * 300})
        tenant.cancel(mission.id)
        assert refusal(tenant.upload, b"x" * 3_000).status == 429
        tenant.erase(mission.id)
    assert tenant.upload(b"x" * 3_000).size == 3_000
