"""Starting, listing and steering missions over HTTP."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from missionlog.contracts.models import MissionRow
from tests.support.hosts import repository
from tests.support.servers import EXTERNAL, refusal

MISSION = {"goal": "Write the report", "rubric": "- It exists\n- It is short", **EXTERNAL}


def test_a_mission_reads_with_its_public_names(server):
    response = server.client.http.post("/missions", json={**MISSION, "budget": "1.5M", "tasks": [{"key": "a"}]})
    mission = response.json()
    assert response.status_code == 201
    assert mission["rubric"][1] == {"id": "c2", "text": "It is short", "check": None}
    expected = {"kind": "mission", "status": "running", "iteration": 1, "budget": 1_500_000, "credits": "0"}
    assert {name: mission[name] for name in expected} == expected
    assert (mission["owner"], mission["estimate"], mission["tasks"][0]["layer"]) == ("admin", "0.25", 0)
    assert mission["waiting_for"] == ["an external task job to be claimed from queue default"]


def nested(depth):
    return b'{"goal": "x", "kind": "goal", "metadata": ' + b'{"a":' * depth + b"1" + b"}" * depth + b"}"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({**MISSION, "rubrik": "x"}, 422, "rubrik: unknown field"),
        ({**MISSION, "budget": "1,5M"}, 422, "cannot read '1,5M' as a budget"),
        ({**MISSION, "tasks": [{"key": "a", "depends_on": ["a"]}]}, 422, "cycle: a -> a"),
        ({**MISSION, "rubric": [{"text": "x", "check": {"runs": "y"}}]}, 422, "a check is {run"),
        ({**MISSION, "agent": "nobody"}, 422, "no agent 'nobody'"),
        ({**MISSION, "metadata": {"x": float("nan")}}, 422, "finite"),
        ({**MISSION, "workdir": "/no/such/place"}, 422, "/no/such/place"),
        ({**MISSION, "tasks": [{"key": "a", "not_before": "9999-12-31T23:59:59-05:00"}]}, 422, "9000"),
        ({**MISSION, **dict.fromkeys(map(str, range(10_000)))}, 422, "10,000 keys"),
        ({**MISSION, "metadata": {"many": [[]] * 400_000}}, 422, "400,000 JSON values"),
        ({"goal": "x"}, 422, "needs a rubric"),
        (b'{"goal": ', 422, "not JSON"),
        (b"\xff\xfe\xfd", 422, "UTF-8"),
        (nested(65), 422, "64"),
        (nested(100_000), 422, "64"),
        (b" " * (16 * 2**20 + 1), 413, "16 MiB"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str | int) else "",
)
def test_bad_input_gets_a_problem_that_names_the_cause_and_changes_nothing(server, body, status, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.client.http.post("/missions", content=content, headers={"Content-Type": "application/json"})
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]
    assert server.call(server.engine.database.head()) == 0


def test_a_retried_start_makes_one_mission_and_another_body_under_its_key_is_refused(start_server, database_url):
    servers = [start_server(database_url=database_url) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        started = list(pool.map(lambda server: server.client.start(MISSION, key="k").id, servers * 2))
    servers[0].restart()
    client = servers[0].client
    assert {*started, client.start(dict(reversed(MISSION.items())), key="k").id} == {
        row.id for row in client.missions()
    }
    assert len(set(started)) == 1
    assert refusal(client.start, {**MISSION, "goal": "Another"}, key="k").status == 422
    assert servers[0].client_with("operator").start(MISSION, key="k").id == started[0]


def test_a_retried_token_request_gives_the_same_token(server):
    first, again = (server.client.send("POST", "/tokens", {"role": "auditor"}, key="k").json() for _ in range(2))
    assert first == again
    auditor = server.connect(first["token"])
    assert auditor.whoami().role == "auditor"
    server.client.revoke_token(first["id"])
    assert refusal(auditor.whoami).status == 401


def test_the_lists_are_filtered_paged_and_newest_update_first(start_server, database_url):
    server = start_server(database_url=database_url, roles={"api"})
    client = server.client
    client.save_agent({"name": "scout"})
    goals = ["Überblick 100%", "nul \0 inside", "third", "fourth", "fifth"]
    ids = [client.start({**MISSION, "goal": goal}).id for goal in goals]
    scouted = server.connect(server.token, on_behalf_of="Zoë").start({**MISSION, "agent": "scout"}).id
    client.cancel(ids[2])
    client.pause(ids[0])

    def found(**filters):
        return [row.id for row in client.each(MissionRow, "/missions", limit=2, **filters)]

    assert found() == [ids[0], ids[2], scouted, ids[4], ids[3], ids[1]]
    assert (found(view="history"), found(status="paused"), found(view="history", status="paused")) == (
        [ids[2]],
        ids[:1],
        [],
    )
    assert found(agent="scout") == found(owner="Zoë") == [scouted]
    assert found(q="ÜBER") == found(q="%") == ids[:1]
    assert client.stats().by_status == {"running": 4, "paused": 1, "cancelled": 1}
    assert refusal(found, cursor="nonsense").status == 422


def test_a_mission_can_be_read_as_it_was_at_a_version_or_a_time(server):
    mission = server.client.start(MISSION)
    server.clock.skip(60)
    server.client.cancel(mission.id, "enough")
    assert server.client.mission(mission.id, at=mission.version) == mission
    assert server.client.mission(mission.id, at=mission.updated_at) == mission
    assert server.client.mission(mission.id).result.reason == "enough"
    assert refusal(server.client.mission, mission.id, at=999).status == 422


def test_an_agents_defaults_are_copied_at_the_start_and_a_mission_overrides_them(server):
    client = server.client
    client.save_agent(
        {"name": "thrifty", "instructions": "Be brief", "defaults": {"budget": "1k", "max_iterations": 3}}
    )
    mission = client.start({**MISSION, "agent": "thrifty", "max_iterations": 20})
    client.save_agent({"name": "thrifty", "missions_enabled": False})
    assert (mission.budget, mission.max_iterations) == (1000, 20)
    assert server.claim("plan").context["instructions"] == "Be brief"
    assert refusal(client.start, {**MISSION, "agent": "thrifty"}).status == 403
    assert refusal(client.remove_agent, "default").status == 409


def test_an_anonymous_visitor_cannot_start_a_mission(server):
    visitor = server.connect(server.token, on_behalf_of="anonymous")
    assert refusal(visitor.start, MISSION).status == refusal(visitor.say, "lobby", "Hello").status == 403


def test_racing_launches_on_two_servers_never_overdraw_and_a_refusal_gives_the_figures(start_server, database_url):
    servers = [start_server(database_url=database_url) for _ in range(2)]
    servers[0].client.grant_credits("1.30")
    spec = {"goal": "Work", "tasks": [{"key": "a"}], **EXTERNAL}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda server: server.client.http.post("/missions", json=spec), servers * 6))
    assert sorted(answer.status_code for answer in answers) == [201] * 5 + [402] * 7
    problem = next(answer.json() for answer in answers if answer.status_code == 402)
    assert (problem["estimate"], problem["balance"]) == ("0.25", "0.05")
    balance = servers[1].client.credits()
    assert (balance.balance, balance.reserved) == (Decimal("0.05"), Decimal("1.25"))


def test_a_stall_shows_in_the_feed_and_goes_to_the_inbox_at_high_priority(server):
    mission = server.client.start({**MISSION, "tasks": [{"key": "a"}]})
    job = server.claim("task")
    for _ in range(3):
        server.client.heartbeat(job, progress=40)
    [told] = server.client.notifications()
    assert (told.mission_id, told.kind, told.priority) == (mission.id, "stall", "high")
    assert list(server.client.feed(mission.id))[-1].text == told.text
    assert told.text.startswith("[STALL WARNING] task a had the same progress of 40%")


def test_task_keys_with_odd_characters_can_be_addressed(server):
    keys = ["..", "a b?c#d", "é%2F"]
    mission = server.client.start({**MISSION, "tasks": [{"key": key} for key in keys]})
    for key in keys:
        server.client.stop_task(mission.id, key)
    assert [task.status for task in server.client.tasks(mission.id)] == ["cancelled"] * 3


def test_only_the_first_bad_item_of_a_list_is_explained(server):
    tasks = [{"key": "a", "depends_on": [1] * 1000}] * 100
    assert str(refusal(server.client.start, {**MISSION, "tasks": tasks})).count(":") == 1


def test_a_proposal_from_before_the_first_grant_is_metered_from_its_launch(server):
    client = server.client
    mission = client.start({"goal": "Work", "tasks": [{"key": "a"}], "propose": True, **EXTERNAL})
    client.grant_credits("0.1")
    assert refusal(client.launch, mission.id).status == 402
    client.grant_credits("1")
    client.launch(mission.id)
    client.fail(server.claim("task"), "no", retry=False)
    assert client.credits().charged == Decimal("0.25")


def test_a_row_counts_the_artifacts_of_a_task_that_reported_after_the_cancel(server):
    mission = server.client.start({**MISSION, "tasks": [{"key": "a"}]})
    job = server.claim("task")
    server.client.cancel(mission.id)
    server.client.complete(job, {"artifacts": [{"name": "a.md", "content": "x"}]})
    assert [row.artifacts for row in server.client.missions()] == [{"text": 1}]


def test_a_bare_number_is_never_taken_for_a_time_in_1970(server):
    client, mission = server.client, server.client.start(MISSION)
    refusals = [
        *(refusal(client.add_task, mission.id, {"key": "a", "not_before": at}) for at in (60, 1.5, "2030")),
        *(refusal(client.send, "GET", "/events", query={bound: "2030"}) for bound in ("since", "until")),
        refusal(client.mission, mission.id, at="1.5"),
    ]
    assert all(refused.status == 422 and "with its zone" in str(refused) for refused in refusals)


@pytest.mark.parametrize("route", ["start", "chat", "fork"])
def test_a_retry_gets_its_first_answer_though_what_it_needed_is_gone(start_server, tmp_path, route):
    client, project = start_server(roles={"api"}).client, repository(tmp_path / "project", {"score": "1"})
    spec = {**MISSION, "workdir": str(project)}
    research = f"/auto-research Go\nRepo: {project}\nScore: cat score\nDirection: maximize\nRubric: It is high"
    where, body = {
        "start": ("/missions", spec),
        "chat": ("/conversations/room/messages", {"text": research}),
        "fork": (f"/missions/{client.start(spec).id}/fork", {}),
    }[route]
    first = client.send("POST", where, body, key="k").json()
    shutil.rmtree(project)
    assert client.send("POST", where, body, key="k").json() == first
    assert str(project) in str(refusal(client.send, "POST", where.replace("room", "hall"), body))
