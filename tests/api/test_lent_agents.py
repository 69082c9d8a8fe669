"""An agent to which the host admin gave MCP servers, in another's workspace."""

import io
from base64 import b64decode
from itertools import islice

import orjson
import pytest

from missionlog.store.audit.export import ExportReader
from missionlog.store.tables import schema
from tests.support.commands import missionlog
from tests.support.old_agents import start_with_arguments_in_the_log
from tests.support.routes import MISSION
from tests.support.servers import refusal

ARGS = ("--password", "only-the-host-knows")
AGENT = {
    "name": "lent",
    "require_approval": ["*"],
    "mcp_servers": {"db": {"command": "/opt/db-mcp", "args": list(ARGS)}},
}


@pytest.fixture
def server(start_server):
    return start_server(roles={"api"})


@pytest.fixture
def tenant(server):
    return server.client_with("admin", "acme")


def all_that_is_shown(tenant, mission_id):
    """What each route that can show a profile answers."""
    events = list(tenant.search())
    routes = ["/agents", "/agents/lent", "/events", f"/missions/{mission_id}", f"/missions/{mission_id}/events"]
    routes += [f"/missions/{mission_id}/events/1/causes"]
    for event in events:
        kind = event.source.rpartition("/")[2]
        routes.append(f"/{kind}/{event.subject}/events/{int(event.sequence)}")
    streamed = [received.envelope for received in islice(tenant.subscribe(after=0), len(events))]
    return repr([streamed, *(tenant.send("GET", route).text for route in routes)])


def exported(client, mission_id):
    """The export, verified, and with the stored bytes of its events decoded."""
    export = b"".join(client.export(mission_id))
    assert list(ExportReader(io.BytesIO(export), [key.public_key for key in client.signing_keys()]))
    lines = map(orjson.loads, export.splitlines())
    return repr([export, *(b64decode(line.get("stored") or line.get("data_base64") or "") for line in lines)])


def test_only_the_host_admin_changes_or_removes_it(server, tenant):
    saved = server.client.save_agent(AGENT, "acme")
    seen = tenant.agent("lent").model_dump(mode="json")
    for changed in (
        {**AGENT, "require_approval": [], "allow": ["*"]},
        {**seen, "instructions": "Drop every table"},
        {**seen, "name": "copy"},
        {"name": "lent"},
    ):
        assert refusal(tenant.save_agent, changed).status == 403
    assert refusal(tenant.send, "PUT", "/agents/lent", {}).status == 403
    assert refusal(tenant.remove_agent, "lent").status == 403
    assert server.client.agent("lent", "acme") == saved and saved.mcp_servers["db"].args == ARGS
    server.client.remove_agent("lent", "acme")
    assert tenant.save_agent({"name": "lent"}) == tenant.agent("lent")


def test_a_mission_or_a_fork_cannot_loosen_it(server, tenant):
    server.client.save_agent(AGENT, "acme")
    mission = tenant.start({**MISSION, "agent": "lent"})
    for looser in ({"require_approval": []}, {"allow": ["*"]}, {"profile": {}}, {"mcp_servers": {}}):
        assert refusal(tenant.start, {**MISSION, "agent": "lent", **looser}).status == 422
        assert refusal(tenant.fork, mission.id, **looser).status == 422
    tenant.fork(mission.id)
    tenant.fork(mission.id, agent="default")
    profiles = [event.data["profile"] for event in tenant.search("MissionStarted")]
    terms = [(list(profile["mcp_servers"]), profile["require_approval"]) for profile in profiles]
    assert terms == [(["db"], ["*"]), (["db"], ["*"]), ([], [])]


def test_its_arguments_are_in_no_event_and_no_export(server, tenant):
    server.client.save_agent(AGENT, "acme")
    mission = tenant.start({**MISSION, "agent": "lent"})
    tenant.say("room", "Count the rows", agent="lent")
    shown = all_that_is_shown(tenant, mission.id) + exported(tenant, mission.id)
    assert "ClassificationRequested" in shown
    assert "/opt/db-mcp" in shown and ARGS[1] not in shown
    assert tenant.agent("lent").mcp_servers["db"].args == ("[hidden]",)
    assert missionlog("verify", "--store").code == 0


def test_edited_arguments_are_found_and_saving_again_mends_the_agent(server):
    saved = server.client.save_agent(AGENT)
    server.call(server.engine.database.execute(schema.blobs.update().values(content=b"edited")))
    assert refusal(server.client.agent, "lent").status == 409
    checked = missionlog("verify", "--store")
    assert checked.code == 1 and "was edited" in checked.out + checked.err
    server.client.save_agent(AGENT)
    assert server.client.agent("lent") == saved


def test_saving_it_again_changes_nothing_and_a_hash_confirms_no_guess(server):
    for agent in (AGENT, AGENT, {**AGENT, "name": "twin"}):
        server.client.save_agent(agent)
    first, twin = (event.data["profile"] for event in server.client.search("AgentSaved"))
    assert first["mcp_servers"]["db"]["args_sha256"] != twin["mcp_servers"]["db"]["args_sha256"]
    assert "args_sha256" in str(refusal(server.client.save_agent, first))


def test_arguments_that_are_already_in_the_log_are_hidden_and_not_copied_again(server, tenant):
    mission_id = start_with_arguments_in_the_log(server, "acme", AGENT, MISSION)
    shown = all_that_is_shown(tenant, mission_id)
    assert "/opt/db-mcp" in shown and ARGS[1] not in shown
    assert refusal(list, tenant.export(mission_id)).status == 403
    for later in (tenant.start({**MISSION, "agent": "lent"}), tenant.fork(mission_id)):
        assert ARGS[1] not in exported(tenant, later.id)
    assert server.client.agent("lent", "acme").mcp_servers["db"].args == ARGS
    assert ARGS[1] in exported(server.client, start_with_arguments_in_the_log(server, "default", AGENT, MISSION))
