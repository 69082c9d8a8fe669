import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.hosts import is_held
from tests.support.messages import by_turn, call, calls, finish
from tests.support.old_agents import start_with_arguments_in_the_log
from tests.support.parts import require
from tests.support.servers import eventually

MADE_WITH_THE_SDK = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("notes")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

server.run()
"""
SCRIPTED = str(Path(__file__).parents[2] / "support/messages_mcp.py")


@pytest.fixture
def agent_with(server, spec):
    require(None if find_spec("mcp") else "the mcp package is not installed: pip install '.[mcp]'")

    def save(*args, allow=("notes__*",), **options):
        notes = {"command": sys.executable, "args": list(args), **options}
        server.client.save_agent({"name": "noter", "mcp_servers": {"notes": notes}, "allow": list(allow)})
        return spec | {"agent": "noter"}

    return save


@pytest.fixture
def lock(tmp_path):
    """The scripted server holds it, and so does a daemon that it starts."""
    return tmp_path / "lock"


def test_a_servers_tool_needs_approval_unless_it_is_allowed(api, server, agent_with):
    api.scripts["worker"] = by_turn(call("notes__add", a=2, b=3), finish())
    mission = server.run(**agent_with("-c", MADE_WITH_THE_SDK, allow=()))
    [asked] = server.client.approvals(mission.id)
    assert (asked.tool, asked.payload) == ("notes__add", {"a": 2, "b": 3})
    server.client.approve(asked.id)
    assert server.wait(mission).status == "satisfied"
    assert api.of("worker")[1].last == "5"


def test_a_server_sees_only_its_own_variables(api, server, agent_with, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "for-the-server")
    monkeypatch.setenv("OTHER_TOKEN", "not-for-the-server")
    api.scripts["worker"] = by_turn(call("notes__environment"), finish())
    server.run(**agent_with(SCRIPTED, env=["NOTES_TOKEN"]))
    assert "NOTES_TOKEN=[masked $NOTES_TOKEN]" in api.of("worker")[1].last
    assert "OTHER_TOKEN" not in api.of("worker")[1].last


@pytest.mark.parametrize(("tool", "timeout_s", "why"), [("die", 600, "closed"), ("hang", 3, "no answer came")])
def test_a_server_that_dies_or_hangs_in_a_call_fails_that_call_and_is_started_again(
    api, server, agent_with, lock, tool, timeout_s, why
):
    api.scripts["worker"] = by_turn(call(f"notes__{tool}", lock=str(lock)), call("notes__count"), finish())
    mission = server.run(**agent_with(SCRIPTED, timeout_s=timeout_s))
    _, failed, counted = api.of("worker")
    assert (mission.status, mission.tasks[0].attempts, counted.last) == ("satisfied", 1, "1")
    assert failed.results[0]["is_error"] and why in failed.last
    assert not is_held(lock)


def test_a_cascade_ends_a_server_that_hangs(api, server, agent_with, lock):
    api.scripts["worker"] = call("notes__hang", lock=str(lock))
    mission = server.client.start(agent_with(SCRIPTED, timeout_s=600))
    eventually(lambda: is_held(lock))
    server.wait(server.client.cancel(mission.id, cascade=True))
    assert not is_held(lock)


def test_killing_the_engine_ends_a_server_that_hangs(agent_with, lock):
    program = f"""
import asyncio, sys
from missionlog.agents.tools.mcp_servers import Servers
from missionlog.domain.mission.spec import McpServer
servers = Servers({{"notes": McpServer(command=sys.executable, args=[{SCRIPTED!r}])}})
asyncio.run(servers.call("notes", "hang", {{"lock": {str(lock)!r}}}))
"""
    with subprocess.Popen([sys.executable, "-c", program]) as engine:
        try:
            eventually(lambda: is_held(lock))
        finally:
            engine.kill()
    eventually(lambda: not is_held(lock), 30)


def test_a_server_that_answers_badly_keeps_its_state(api, server, agent_with):
    api.scripts["worker"] = by_turn(calls(*map(call, ["notes__refuse", "notes__misfit", "notes__count"])), finish())
    server.run(**agent_with(SCRIPTED))
    told = [(result["is_error"], result["content"]) for result in api.of("worker")[1].results]
    assert told == [(True, "The MCP server notes answered: not so"), (False, "done"), (False, "3")]


@pytest.mark.parametrize(
    ("server_is", "why"),
    [
        ({"args": ["-c", "import sys; sys.stdin.read()"], "timeout_s": 0.5}, "no answer came"),
        ({"args": ["-c", "raise SystemExit('no licence')"]}, "no licence"),
        ({"command": "/absent/server"}, "No such file"),
    ],
    ids=["hangs", "exits", "is absent"],
)
def test_a_server_that_does_not_answer_is_reported_and_the_task_goes_on(api, server, agent_with, server_is, why):
    options = dict(server_is)
    assert server.run(**agent_with(*options.pop("args", ()), **options)).status == "satisfied"
    assert why in api.of("worker")[0].text


def test_a_server_that_fails_does_not_tell_the_transcript_its_arguments(api, server, agent_with):
    complains = "import sys; sys.exit(f'cannot use {sys.argv[1]} or {sys.argv[2][8:]}')"
    mission = server.run(**agent_with("-c", complains, "postgres://me:first-secret@db", "--token=second-secret"))
    assert "cannot use [masked $ARG3] or [masked $ARG4_VALUE]" in api.of("worker")[0].text
    assert "-secret" not in repr(list(server.client.transcript(mission.id)))


def test_an_agent_with_its_arguments_in_the_log_still_starts_its_server(api, server, spec):
    require(None if find_spec("mcp") else "the mcp package is not installed: pip install '.[mcp]'")
    api.scripts["worker"] = by_turn(call("notes__count"), finish())
    agent = {"name": "old", "mcp_servers": {"notes": {"command": sys.executable, "args": [SCRIPTED]}}, "allow": ["*"]}
    mission_id = start_with_arguments_in_the_log(server, "default", agent, spec)
    assert server.wait(mission_id).status == "satisfied"
    assert api.of("worker")[1].last == "1"


def test_a_tool_that_the_api_would_refuse_is_mended_or_left_out_and_named(api, server, agent_with):
    assert server.run(**agent_with(SCRIPTED, "awkward")).status == "satisfied"
    [request] = api.of("worker")
    offered = {tool["name"][:20]: tool["input_schema"] for tool in request.body["tools"] if "__" in tool["name"]}
    assert list(offered) == ["notes__combinator", "notes__pattern", "notes__a_name_with_o"]
    assert offered["notes__combinator"] == {"type": "object", "properties": {"a": {}}}
    assert "notes__parameter is missing" in request.text and "notes__old_dialect is missing" in request.text
