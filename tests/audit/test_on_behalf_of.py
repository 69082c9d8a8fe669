"""A name given in On-Behalf-Of is only a claim, so the record also says which token made it."""

import json

from tests.audit import independent_verifier
from tests.audit.histories import MISSION, exported


def test_the_token_behind_a_claimed_name_is_in_the_envelope_the_export_replay_and_search(
    any_server, missionlog, tmp_path
):
    client, portal = any_server.client, any_server.client.make_token("operator", "portal")
    mission = client.start(MISSION)
    any_server.connect(portal.token, on_behalf_of="alice").cancel(mission.id)

    events = list(client.events(mission.id))
    [ended] = [event for event in events if event.actor == "alice"]
    assert (ended.name, ended.tokenname, ended.tokenid) == ("MissionEnded", "portal", portal.id)
    assert {event.tokenid for event in events if event.actor == "platform"} == {None}
    for name in ("alice", "portal"):
        assert [event.id for event in client.search(actor=name)] == [ended.id]

    file = tmp_path / "export"
    file.write_bytes(exported(any_server, mission))
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert [line["tokenid"] for line in lines if line["id"] == ended.id] == [portal.id]
    assert independent_verifier.verify(file.read_bytes(), lines[0]["data"]["public_key"]) == len(events)
    for command in (["replay", file], ["search", "--actor", "portal"]):
        assert f"alice via portal (token {portal.id})" in missionlog(*command).out
    replayed = json.loads(missionlog("replay", file, "--json").out)
    assert [each["token"] for each in replayed if each["id"] == ended.id] == [{"id": portal.id, "name": "portal"}]
