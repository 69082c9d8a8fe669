"""Nothing that a request says is dropped in silence."""

import pytest

from missionlog.contracts.models import CloudEvent
from tests.support.routes import ROUTES, Tenant


@pytest.fixture
def server(start_server):
    return start_server(roles={"api"})


def refused(response):
    assert response.status_code == 422, response.request.url
    return response.json()["detail"]


def test_every_route_refuses_an_unknown_parameter_or_field_before_anything_happens(server):
    tenant = Tenant(server)
    before = list(tenant.admin.each(CloudEvent, "/events"))
    for route in ROUTES:
        status, answer = tenant.request(tenant.admin, route, query={"colour": "red"})
        assert status == 422 and b"colour: unknown query parameter" in answer, route
        if route == "POST /files":  # its body is any bytes
            continue
        status, answer = tenant.request(tenant.admin, route, colour="red")
        assert status in (403, 422) and (status == 403 or b"colour: " in answer), route
    assert list(tenant.admin.each(CloudEvent, "/events")) == before
    for path in ("healthz", "readyz", "metrics", "openapi.json", "asyncapi.json"):
        assert refused(server.client.http.get(f"{server.url}/{path}?colour=red")).startswith("colour: "), path


def test_a_misplaced_empty_or_repeated_workspace_never_means_the_hosts_own(server):
    server.client.save_agent({"name": "kept"})
    http, acme = server.client.http, {"workspace": "acme"}
    before = list(server.client.search())
    for method, url, body, cause in [
        ("POST", "/tokens?workspace=acme", {"role": "admin", "name": "x"}, "put it in the body"),
        ("POST", "/credits?workspace=acme", {"amount": "1"}, "put it in the body"),
        ("POST", "/agents", {"name": "x", **acme}, "unknown field"),
        ("DELETE", "/agents/kept", acme, "takes no body; the query takes workspace"),
        ("DELETE", "/tokens/x", acme, "takes no body; the query takes no parameters"),
        ("GET", "/credits", acme, "takes no body"),
        ("POST", "/tokens", {"role": "admin", "workspace": ""}, "a name is"),
        ("POST", "/agents?workspace=", {"name": "x"}, "a name is"),
        ("POST", "/agents?workspace", {"name": "x"}, "a name is"),
        ("POST", "/agents?workspace=acme&workspace=default", {"name": "x"}, "only once"),
    ]:
        detail = refused(http.request(method, url, json=body))
        assert detail.startswith("workspace: ") and cause in detail, url
    assert list(server.client.search()) == before


def test_a_list_may_repeat_and_an_empty_body_is_none(server):
    server.client.save_agent({"name": "x"})
    server.client.make_token("auditor")
    found = server.client.search(["AgentSaved", "TokenGranted"])
    assert [event.name for event in found] == ["AgentSaved", "TokenGranted"]
    for body in (b"{}", b" { }\n", b"null"):
        assert server.client.http.request("GET", "/me", content=body).status_code == 200
