import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest
from pydantic import ValidationError

from missionlog.domain.mission.spec import McpServer
from missionlog.domain.shared.explaining import explain
from tests.support import messages_mcp
from tests.support.messages import by_turn, call, finish
from tests.support.parts import require

TOKEN = "canary-of-the-tracker"


class Handler(BaseHTTPRequestHandler):
    """It forgets its session after a call of `refuse`, as a server does that is restarted."""

    def do_POST(self):
        request, sessions = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server.sessions
        if self.headers["authorization"] != f"Bearer {TOKEN}":
            self.send_error(401)
            return
        if request.get("params", {}).get("name") == "refuse":
            sessions.clear()
        if request["method"] == "initialize":
            sessions.add("session")
        elif self.headers["mcp-session-id"] not in sessions:
            self.send_error(404 if self.headers["mcp-session-id"] else 400)
            return
        self.send_response(200 if "id" in request else 202)
        self.send_header("content-type", "application/json")
        self.send_header("mcp-session-id", "session")
        self.end_headers()
        if "id" in request:
            self.wfile.write(messages_mcp.answer_to(request, 1).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def remote(server, spec, monkeypatch):
    require(None if find_spec("mcp") else "the mcp package is not installed: pip install '.[mcp]'")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.sessions = set()
        threading.Thread(target=http.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("NOTES_URL", f"http://127.0.0.1:{http.server_port}/mcp?key=canary-in-the-address")
        notes = {"url": "$NOTES_URL", "headers": {"Authorization": "Bearer $NOTES_TOKEN"}}
        server.client.save_agent({"name": "noter", "mcp_servers": {"notes": notes}, "allow": ["*"]})
        yield spec | {"agent": "noter"}
        http.shutdown()


def test_a_remote_server_gets_its_secrets_and_nothing_else_does(api, server, remote, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", TOKEN + "\n")
    api.scripts["worker"] = by_turn(call("notes__environment"), call("notes__refuse"), call("notes__count"), finish())
    mission = server.run(**remote)
    _, told, forgotten, counted = api.of("worker")
    assert "NOTES_TOKEN=[masked $NOTES_TOKEN]" in told.last
    assert "HTTP status 404" in forgotten.last and counted.last == "1"
    recorded = [*server.client.transcript(mission.id), *server.client.events(mission.id)]
    assert "canary-" not in repr([recorded, api.requests])


@pytest.mark.parametrize(
    ("token", "why"), [("", "NOTES_TOKEN is not set"), ("wrong", "status 401"), ("canary-\ntwo", "cannot carry")]
)
def test_a_token_that_does_not_work_is_named(api, server, remote, monkeypatch, token, why):
    monkeypatch.setenv("NOTES_TOKEN", token)
    assert server.run(**remote).status == "satisfied"
    assert why in api.of("worker")[0].text and "canary-" not in api.of("worker")[0].text


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"url": "https://me:canary@example.com/mcp"}, "would be recorded"),
        ({"url": "https://example.com/mcp?key=canary"}, "would be recorded"),
        ({"url": "https://example.com", "headers": {"Authorization": "Bearer canary"}}, "would be recorded"),
        ({"url": "example.com/mcp"}, "give an address"),
        ({"url": "https://example.com", "command": "x"}, "either"),
        ({"url": "https://example.com", "env": ["A"]}, "go with"),
        ({}, "either"),
    ],
)
def test_a_server_that_is_unclear_or_holds_a_secret_is_refused(given, why):
    with pytest.raises(ValidationError) as refusal:
        McpServer(**given)
    assert why in explain(refusal.value.errors()) and "canary" not in explain(refusal.value.errors())
