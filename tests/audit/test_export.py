"""Exports, their keys, and what the command line makes of them."""

import json
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest

from missionlog.domain.mission.rules.waits import payload_hash
from missionlog.store.audit import keys
from missionlog.store.audit.export import ExportReader, write_export
from tests.audit import independent_verifier
from tests.audit.histories import MISSION, PAYLOAD, SECRET, execute, exported, report
from tests.support.servers import refusal


def saved(server, mission, path):
    path.write_bytes(exported(server, mission))
    return path


def test_an_export_holds_the_stored_bytes_the_sessions_and_the_blobs(any_server):
    mission = report(any_server)
    lines = [json.loads(line) for line in exported(any_server, mission).splitlines()]
    stored = execute(
        any_server,
        "SELECT state FROM missionlog_events WHERE originator_id LIKE :id AND topic <> 'MissionExported'",
        id=f"%{mission.id}%",
    )
    assert sorted(b64decode(line["stored"]) for line in lines if "stored" in line) == sorted(row[0] for row in stored)
    blobs = {b64decode(line["data_base64"]) for line in lines if line["type"] == "missionlog.Blob"}
    assert blobs == {row[0] for row in execute(any_server, "SELECT content FROM missionlog_blobs")}
    assert SECRET.encode() in blobs
    assert all(line["specversion"] == "1.0" and line["source"] for line in lines)
    assert len({line["id"] for line in lines}) == len(lines)


def test_a_verifier_that_imports_nothing_of_ours_accepts_an_export(server, tmp_path, missionlog):
    (tmp_path / "export").write_text(missionlog("export", report(server).id[-6:]).out)
    [key] = server.client.signing_keys()
    with open(independent_verifier.__file__) as source:
        script = "import sys; sys.modules['missionlog'] = None\n" + source.read()
    ran = subprocess.run([sys.executable, "-c", script, tmp_path / "export", key.public_key], capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")


def test_verify_trusts_the_given_key_or_else_the_local_ones(server, tmp_path, missionlog, monkeypatch):
    file = saved(server, report(server), tmp_path / "export.jsonl")
    [key] = server.client.signing_keys()
    assert "which is trusted" in missionlog("verify", file).out
    assert missionlog("verify", file, "--key", "ab" * 32).code == 1
    assert missionlog("verify", file, "--key", "not-a-key").code == 2

    monkeypatch.setenv("MISSIONLOG_HOME", str(tmp_path / "elsewhere"))
    unproven = missionlog("verify", file)
    assert (unproven.code, "unproven" in unproven.out) == (0, True)
    assert not (tmp_path / "elsewhere").exists()
    (tmp_path / "key").write_text(key.public_key + "\n")
    for given in (key.public_key, tmp_path / "key"):
        assert "which is trusted" in missionlog("verify", file, "--key", given).out

    (tmp_path / "elsewhere").mkdir()
    keys.private_key(tmp_path / "elsewhere", retired=())
    assert missionlog("verify", file).code == 1


def test_verify_and_replay_name_the_line_of_an_edit(server, tmp_path, missionlog):
    file = saved(server, report(server), tmp_path / "export.jsonl")
    content = file.read_text()
    file.write_text(content.replace("alice", "mallory"))
    line = content[: content.index("alice")].count("\n") + 1
    verified, replayed = missionlog("verify", file), missionlog("replay", file, "--approvals")
    assert (verified.code, replayed.code, replayed.out) == (1, 1, "")
    assert f"line {line}: it was edited" in verified.out
    assert f"line {line}: it was edited" in replayed.err


def test_an_export_alone_tells_who_approved_which_payload_and_when(server, tmp_path, missionlog, monkeypatch):
    mission = report(server)
    file, [approval] = saved(server, mission, tmp_path / "export.jsonl"), server.client.approvals(mission.id)
    server.stop()
    monkeypatch.setenv("MISSIONLOG_HOME", str(tmp_path / "elsewhere"))

    told = missionlog("replay", file, "--approvals").out
    assert f"approved by alice at {approval.decided_at:%Y-%m-%d %H:%M:%S}Z: the board asked" in told
    assert payload_hash(PAYLOAD) in told
    assert "board@example.com" in told
    assert "\x1b" not in told
    [as_json] = json.loads(missionlog("replay", file, "--approvals", "--json").out)
    assert (as_json["decided_by"], as_json["payload"]) == ("alice", PAYLOAD)


def test_replay_tells_the_same_story_from_the_server_and_from_a_file(server, tmp_path, missionlog):
    mission = report(server)
    told = missionlog("replay", mission.id).out
    assert told == missionlog("replay", saved(server, mission, tmp_path / "export.jsonl")).out
    [decision] = [line for line in told.splitlines() if "approved" in line]
    assert decision.split()[3] == "alice"
    assert "is satisfied" in told
    assert "UsageCharged" not in told
    assert "UsageCharged" in missionlog("replay", mission.id, "--all").out

    earlier = missionlog("replay", mission.id, "--at", decision.split()[0]).out
    assert ("alice" in earlier, "completed:" in earlier, "is running" in earlier) == (True, False, True)
    assert missionlog("replay", mission.id, "--at", mission.ended_at.isoformat()).out == told
    assert missionlog("replay", mission.id, "--at", "999").code == 2


def test_the_causes_of_an_event_lead_back_to_a_request(server, missionlog):
    mission = report(server)
    causes = list(server.client.causes(mission.id, mission.version))
    assert [event.causationid for event in causes] == [*(event.id for event in causes[1:]), None]
    assert (causes[0].type, causes[-1].type) == ("missionlog.MissionSettled", "missionlog.ApprovalDecided")
    printed = json.loads(missionlog("replay", mission.id, "--why", mission.version, "--json").out)
    assert [event["id"] for event in printed] == [event.id for event in reversed(causes)]

    stranger = server.client_with("operator", "acme")
    route = f"/missions/{stranger.start(MISSION).id}/events/1/causes"
    assert stranger.send("GET", route, query={"cursor": causes[0].id}).json()["items"] == []
    assert refusal(lambda: list(stranger.causes(mission.id, 1))).status == 404
    assert refusal(lambda: list(stranger.export(mission.id))).status == 404


def test_exports_from_before_a_rotation_still_verify(server, home, tmp_path, missionlog):
    mission = report(server)
    before = saved(server, mission, tmp_path / "before.jsonl")
    assert refusal(server.client_with("admin", "acme").rotate_keys).status == 403
    new, old = json.loads(missionlog("keys", "--rotate", "--json").out)
    after = saved(server, mission, tmp_path / "after.jsonl")
    assert (new["retired_at"], bool(old["retired_at"])) == (None, True)
    for file, key in ((before, old), (after, new)):
        assert f"{key['public_key']}, which is trusted" in missionlog("verify", file).out
    assert {file.stat().st_mode & 0o777 for file in (home / "keys").iterdir()} == {0o600}


def test_a_rotation_reaches_a_server_with_another_data_directory(start_server, postgres, tmp_path):
    url = postgres.new_database()
    first, second = start_server(database_url=url), start_server(database_url=url, home=tmp_path)
    mission = first.client.start(MISSION)

    def signer():
        return ExportReader(BytesIO(exported(second, mission)), trusted=()).file.signer

    old = signer()
    first.client.rotate_keys()
    new = signer()
    retired = {key.public_key: bool(key.retired_at) for key in first.client.signing_keys()}
    assert (retired[old], retired[new], len(retired)) == (True, False, 3)


def test_those_who_first_sign_at_the_same_time_agree_on_one_key(home):
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: keys.public_half(keys.private_key(home, retired=())), range(8)))
    assert len(made) == 1
    assert keys.trusted_keys(home) == made


@pytest.mark.parametrize("lines_before_the_purge", [2, 30])
def test_a_purge_that_overtakes_an_export_is_in_it(server, home, lines_before_the_purge):
    mission = report(server)
    key = keys.private_key(home, retired=())
    lines = write_export(server.engine.database, f"mission/default/{mission.id}", key, server.clock())

    async def take(count):
        return [line for _ in range(count) if (line := await anext(lines, None))]

    begun = server.call(take(lines_before_the_purge))
    server.client.purge(mission.id)
    export = ExportReader(BytesIO(b"".join(begun + server.call(take(1000)))), keys.trusted_keys(home))
    assert len(list(export)) == export.mission.version
    assert export.mission.lifecycle.purged or not export.purged
