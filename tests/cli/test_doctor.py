"""With each part broken in turn, `doctor` names it and says what to do. Every peer is the test's own, on loopback."""

import signal
import socket
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from missionlog.agents.environment import programs, sandbox
from missionlog.agents.providers.anthropic import platforms
from missionlog.cli.local import connection
from missionlog.client import transport
from missionlog.domain.mission.known_guests import KNOWN_GUESTS
from tests.support.commands import Serve


class Peers(ExitStack):
    def _bound(self):
        bound = self.enter_context(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return bound

    def closed(self):
        return f"127.0.0.1:{self._bound().getsockname()[1]}"

    def silent(self):
        (bound := self._bound()).listen()
        return f"http://127.0.0.1:{bound.getsockname()[1]}"

    def answering(self, status, body=b"<p>Hello</p>", content_type="text/html"):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = self.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def peers(monkeypatch):
    monkeypatch.setenv("MISSIONLOG_TOKEN", "secret")
    monkeypatch.setattr(transport, "RETRY_PAUSES_S", ())
    with Peers() as started:
        yield started


SERVERS = {
    "down": (lambda peers: f"http://{peers.closed()}", "cannot reach missionlog"),
    "a web page": (lambda peers: peers.answering(200), "is not missionlog"),
    "another API": (lambda peers: peers.answering(200, b"{}", "application/json"), "is not missionlog"),
    "a proxy": (lambda peers: peers.answering(502), "answered 502, so it is not missionlog, or its proxy"),
    "with the API's path": (lambda peers: f"http://{peers.closed()}/v1", "address alone"),
    "the dashboard's": (lambda peers: f"http://{peers.closed()}/#token=secret", "address alone"),
}
BROKEN = {
    **{f"server: {name}": ("MISSIONLOG_URL", *row) for name, row in SERVERS.items()},
    "database: down": ("MISSIONLOG_DATABASE_URL", lambda peers: f"postgresql://{peers.closed()}/db", "Start Postgre"),
    "database: no directory": ("MISSIONLOG_HOME", lambda _: "/dev/null/home", "Set MISSIONLOG_HOME"),
    "broker: down": ("MISSIONLOG_KAFKA", Peers.closed, "Start Kafka"),
    "key: refused": ("ANTHROPIC_BASE_URL", lambda peers: peers.answering(401), "Correct ANTHROPIC_API_KEY"),
    "key: down": ("ANTHROPIC_BASE_URL", lambda peers: f"http://{peers.closed()}", "cannot be reached"),
    "key: overloaded": ("ANTHROPIC_BASE_URL", lambda peers: peers.answering(529), "busy or down"),
    "key: a web page": ("ANTHROPIC_BASE_URL", lambda peers: peers.answering(200), "not a model server"),
    "key: with the API's path": ("ANTHROPIC_BASE_URL", lambda peers: peers.answering(404) + "/v1", "ends in /v1"),
    "prices: no file": ("MISSIONLOG_PRICES", lambda _: "absent.yaml", "cannot read absent.yaml"),
}


def broken_parts(done):
    assert done.code == 1 and "secret" not in done.out
    return {part: found["detail"] for part, found in done.json.items() if found["state"] == "broken"}


def test_with_nothing_set_only_the_key_is_missing(here):
    done = here("doctor", "--json")
    states = {part: found["state"] for part, found in done.json.items() if part not in ("sandbox", *KNOWN_GUESTS)}
    assert (done.code, states.pop("key"), set(states.values())) == (0, "missing", {"ok"})


@pytest.mark.parametrize("fault", BROKEN)
def test_only_the_broken_part_is_named(here, peers, monkeypatch, fault):
    variable, make, remedy = BROKEN[fault]
    monkeypatch.setenv(variable, make(peers))
    [(part, detail)] = broken_parts(here("doctor", "--json")).items()
    assert fault.startswith(part) and remedy in detail


def test_a_damaged_store_is_named(here, home):
    (home / "missionlog.db").write_text("This is no database. " * 10)
    assert "restore it from a backup" in broken_parts(here("doctor", "--json"))["database"]


def test_a_local_model_need_not_be_listed_or_priced(here, peers, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", peers.answering(404))
    monkeypatch.setenv("MISSIONLOG_MODEL", "my-own")
    done = here("doctor", "--json")
    assert (done.code, done.json["key"]["state"], done.json["prices"]["state"]) == (0, "ok", "missing")


def test_the_key_is_tried_as_a_mission_would_send_it(here, peers, monkeypatch):
    monkeypatch.setattr(platforms, "API_URL", peers.answering(200, b"{}", "application/json"))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "pasted\n")
    assert here("doctor", "--json").json["key"]["state"] == "ok"


def test_missing_programs_only_limit_what_can_run(here, monkeypatch):
    monkeypatch.setattr(programs, "find", lambda _: None)
    for name in ("unavailable", "_bubblewrap"):  # they remember their answers
        monkeypatch.setattr(sandbox, name, getattr(sandbox, name).__wrapped__)
    done = here("doctor", "--json")
    assert (done.code, done.json["git"]["state"], done.json["sandbox"]["state"]) == (0, "missing", "missing")
    assert "apt install bubblewrap" in done.json["sandbox"]["detail"]


def test_where_apparmor_stops_bubblewrap_the_profile_can_be_pasted(here, monkeypatch, tmp_path):
    (tmp_path / "switch").write_text("1\n")
    (bwrap := tmp_path / "bwrap").write_text("#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n")
    bwrap.chmod(0o755)
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: str(bwrap))
    monkeypatch.setattr(sandbox, "unavailable", sandbox.unavailable.__wrapped__)
    assert here("doctor").out.endswith(
        f"\nprofile missionlog-bwrap {bwrap} flags=(unconfined) {{\n  userns,\n}}\nEND\n"
        "sudo apparmor_parser --replace /etc/apparmor.d/missionlog-bwrap\n"
    )


@pytest.mark.parametrize(("make", "cause"), SERVERS.values(), ids=SERVERS)
def test_other_commands_name_a_wrong_server_too(here, peers, monkeypatch, make, cause):
    monkeypatch.setenv("MISSIONLOG_URL", make(peers))
    done = here("ls")
    assert done.code == 2 and cause in done.err


def test_a_server_that_never_answers_is_given_up(here, peers, monkeypatch):
    monkeypatch.setattr(connection, "GREETING_S", 0.05)
    with Serve() as server:
        server.signal(signal.SIGSTOP)
        assert "as after Ctrl-Z" in here("ls").err
    monkeypatch.setenv("MISSIONLOG_URL", peers.silent())
    assert "timed out" in broken_parts(here("doctor", "--json"))["server"]


def test_it_says_which_guests_are_installed_and_how_to_get_the_others(here, tmp_path, monkeypatch):
    for program in ("opencode", "gemini"):
        (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("GEMINI_API_KEY", raising=False)
    found = here("doctor", "--json").json
    assert [found[name]["state"] for name in ("opencode", "claude-code", "gemini")] == ["ok", "missing", "missing"]
    assert "npm install" in found["claude-code"]["detail"] and "no GEMINI_API_KEY" in found["gemini"]["detail"]
