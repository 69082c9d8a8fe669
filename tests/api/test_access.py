"""Every route against every role, and against a second workspace. One that ROUTES lacks fails the first test."""

from collections import defaultdict

import pytest
from fastapi.routing import iter_route_contexts

from missionlog.api.app import create_app
from missionlog.contracts.models import CloudEvent
from tests.support.routes import EVERYONE, HOST, MISSION, ROUTES, SECRET, M, Tenant
from tests.support.servers import refusal


@pytest.fixture
def server(start_server):
    return start_server(roles={"api"})


def test_every_route_has_a_row():
    served = [(route.path, route.methods) for route in iter_route_contexts(create_app(None).routes) if route.path]
    under_v1 = {f"{verb} {path[3:]}" for path, verbs in served if path.startswith("/v1/") for verb in verbs}
    assert under_v1 == set(ROUTES)


def test_no_route_answers_without_a_valid_token(server):
    tenant = Tenant(server)
    for token in ("wrong", "ml~tenant~" + "0" * 64):
        assert {tenant.request(server.connect(token), route)[0] for route in ROUTES} == {401}


def test_no_body_is_parsed_for_a_caller_without_a_token(server):
    http = server.connect("wrong").http
    for method, template in map(str.split, ROUTES):
        url = template.replace(":file", "").format_map(defaultdict(lambda: "1"))
        answer = http.request(method, url, content=b"[not JSON", headers={"Content-Type": "application/json"})
        assert answer.status_code == 401, template


@pytest.mark.parametrize("role", sorted(EVERYONE - HOST))
def test_a_role_is_forbidden_exactly_the_routes_that_are_not_its_own(server, role):
    tenant, client = Tenant(server), server.client_with(role, "tenant")
    statuses = {route: tenant.request(client, route)[0] for route in ROUTES}
    assert max(statuses.values()) < 500
    forbidden = {route for route, (allowed, _) in ROUTES.items() if role not in allowed}
    if role == "operator":
        forbidden |= {f"POST {M}/rubric/accept", f"POST {M}/hosts"}  # which are for the mission's owner
    assert {route for route, status in statuses.items() if status == 403} == forbidden


def test_another_workspaces_things_look_absent_and_stay_as_they_were(server):
    tenant, stranger = Tenant(server), server.client_with("admin", "stranger")
    before = list(tenant.admin.each(CloudEvent, "/events"))
    makes_its_own = (
        "PUT /agents",
        "PUT /secrets",
        "PUT /channels",
        "POST /conversations",
        "GET /conversations/{name}/messages",
    )
    for route in sorted(ROUTES, key=lambda route: route.startswith(makes_its_own)):
        status, answer = tenant.request(stranger, route)
        assert SECRET.encode() not in answer, route
        assert status == 404 or "{" not in route or route.startswith(makes_its_own), route
    assert list(tenant.admin.each(CloudEvent, "/events")) == before
    assert refusal(stranger.complete, tenant.job).status == 404
    for route in ("/tokens", "/agents", "/agents/tenant", "/credits", "/secrets", "/webhooks", "/channels"):
        assert stranger.http.get(route, params={"workspace": "tenant"}).status_code == 403


def test_an_evaluation_is_for_evaluators_and_a_worker_cannot_grade_its_own_work(server):
    mission = server.client.start({**MISSION, "tasks": [{"key": "a"}]})
    worker, evaluator = server.client_with("worker"), server.client_with("evaluator")
    worker.complete(worker.claim("task")[0])
    assert refusal(worker.claim, "task", "evaluation").status == refusal(evaluator.claim, "plan").status == 403
    [job] = evaluator.claim("evaluation")
    assert refusal(worker.complete, job, {"verdict": "failed"}).status == 403
    evaluator.complete(job, {"verdict": "failed"})
    assert server.client.mission(mission.id).status == "failed"


@pytest.mark.parametrize(("role", "workspace"), [("admin", "tenant"), ("operator", "default")])
def test_only_the_host_admin_reaches_the_host_on_any_route(server, tmp_path, role, workspace):
    client = server.client_with(role, workspace)
    command, variable = {"key": "x", "run": "true"}, {"key": "x", "env": ["HOME"]}
    for fields in (
        {"tasks": [command]},
        {"tasks": [variable]},
        {"rubric": [{"text": "x", "check": {"run": "true"}}]},
        {"workdir": str(tmp_path)},
        {"sandbox": False},
        {"sandbox": {"network": True}},
        {"sandbox": {"read": ["/"]}},
        {"research": {"repo": str(tmp_path), "score": "true", "direction": "maximize"}},
    ):
        assert refusal(client.start, {**MISSION, **fields}).status == 403, fields
    proposed = client.start({**MISSION, "propose": True})
    for task in (command, variable):
        assert refusal(client.add_task, proposed.id, task).status == 403
        assert refusal(client.replace_plan, proposed.id, [task]).status == 403
    research = f"/auto-research Go\nRepo: {tmp_path}\nScore: true\nDirection: maximize\nRubric: x"
    assert refusal(client.say, "room", research).status == 403
    assert refusal(client.save_agent, {"mcp_servers": {"x": {"command": "true"}}}).status == 403
    assert refusal(client.make_token, "admin", workspace="other").status == 403
    assert refusal(client.grant_credits, 1).status == 403
    assert client.mission(proposed.id) == proposed
