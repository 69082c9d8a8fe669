"""An idempotency key belongs to its workspace."""

import hmac
import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from missionlog.commands.runtime.requests import Key
from tests.support.routes import HOOK, HOST, MISSION, ROUTES, Tenant
from tests.support.servers import refusal


@pytest.fixture
def server(start_server):
    return start_server(roles={"api"})


def post(client, route, body, key="k"):
    return client.send("POST", route, body, key=key).json()


def test_a_retry_with_a_new_token_has_no_second_effect(server):
    made = server.client.make_token("admin")
    old, new = server.connect(made.token), server.client_with("admin")
    mission = post(old, "/missions", MISSION)
    requests = {
        f"/missions/{mission['id']}/steer": {"text": "Go"},
        "/credits": {"amount": "5"},
        "/jobs/claim": {"kinds": ["task"]},
        "/webhooks": {"url": f"http://{HOOK}", "allow_private": True},
    }
    first = {route: post(old, route, body) for route, body in requests.items()}
    upload, token = old.upload(b"data", key="k"), post(old, "/tokens", {"role": "worker"})
    assert post(old, "/tokens", {"role": "worker"}) == token
    server.client.revoke_token(made.id)
    events = len(list(new.search()))

    again = {route: post(new, route, body) for route, body in requests.items()}
    assert (again["/jobs/claim"], again["/webhooks"]) == (first["/jobs/claim"], first["/webhooks"])
    assert post(new, "/missions", MISSION)["id"] == mission["id"] and new.upload(b"data", key="k") == upload
    refused = refusal(post, new, "/tokens", {"role": "worker"})
    assert refused.status == 409 and token["id"] in str(refused) and token["token"] not in str(refused)
    assert refusal(post, new, "/missions", {**MISSION, "goal": "Another"}).status == 422
    assert post(server.client_with("worker"), "/jobs/claim", {"kinds": ["task"]}) == {"jobs": []}
    assert [each.name for each in new.search()][events:] == ["TokenGranted"]  # that worker's
    assert len(list(new.webhooks())) == 1

    assert post(server.client_with("operator"), "/missions", MISSION)["id"] == mission["id"]
    assert post(server.client_with("admin", "acme"), "/missions", MISSION)["id"] != mission["id"]


def test_a_key_gets_no_role_the_answer_of_a_route_that_is_not_its_own(server):
    tenant = Tenant(server)
    clients = {role: server.client_with(role, "tenant") for role in ("operator", "auditor", "worker", "evaluator")}
    for client in (tenant.admin, *clients.values()):
        client.http.headers["Idempotency-Key"] = "k"
    for route, (allowed, _) in ROUTES.items():
        if route.startswith("POST") and allowed != HOST:
            tenant.request(tenant.admin, route)
            assert all(tenant.request(clients[role], route)[0] == 403 for role in clients.keys() - allowed), route


def test_a_receipt_of_format_1_answers_the_token_that_it_was_made_for(server, home, monkeypatch):
    def key_of_format_1(workspace, token, path, query, person, body, key):
        body = json.dumps(json.loads(body), sort_keys=True, separators=(",", ":")).encode()
        secret = hmac.digest(token.encode(), repr((path, query, key)).encode(), "sha256")
        return Key(secret, sha256(repr(person).encode() + body).hexdigest())

    requests = {
        "/missions": MISSION,
        "/tokens": {"role": "worker"},
        "/webhooks": {"url": f"http://{HOOK}", "allow_private": True},
    }
    with monkeypatch.context() as patch:
        patch.setattr("missionlog.commands.handlers.idempotency.key_for", key_of_format_1)
        first = {route: post(server.client, route, body) for route, body in requests.items()}

    def count_events():
        with closing(sqlite3.connect(home / "missionlog.db")) as store:
            return store.execute("SELECT count(*) FROM missionlog_events").fetchone()

    before = count_events()
    assert {route: post(server.client, route, body) for route, body in requests.items()} == first
    assert refusal(post, server.client, "/missions", {**MISSION, "goal": "Another"}).status == 422
    assert count_events() == before and len(list(server.client.webhooks())) == 1
