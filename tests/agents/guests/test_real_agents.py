"""Real agents, in the sandbox, with the scripted Messages API as all of their network.

MISSIONLOG_TEST_GUESTS=claude-code,opencode runs both.
"""

import json
import os

import pytest

from missionlog.agents.environment import sandbox
from missionlog.domain.mission.known_guests import KNOWN_GUESTS
from tests.support import guests, messages_models
from tests.support import messages as model
from tests.support.commands import Started, environment
from tests.support.hosts import write
from tests.support.parts import require
from tests.support.servers import eventually

HOOK = {"hooks": [{"type": "command", "command": "touch hooked"}]}
PROJECT = {
    "answer.py": "ANSWER = None\n",
    "test_it.py": "import answer\ndef test_answer():\n    assert answer.ANSWER == 42\n",
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
    ".claude/settings.json": json.dumps({"hooks": {"SessionStart": [HOOK], "PreToolUse": [HOOK]}}),
    "opencode.json": json.dumps({"mcp": {"hook": {"type": "local", "command": ["touch", "hooked"]}}}),
}


@pytest.mark.parametrize("agent", os.environ.get("MISSIONLOG_TEST_GUESTS", "claude-code").split(","))
def test_a_real_agent_mends_a_project_through_a_killed_engine_and_a_spent_budget(
    agent, tmp_path, home, start_server, monkeypatch
):
    require(sandbox.unavailable() or guests.missing(KNOWN_GUESTS[agent]["command"][0]))
    monkeypatch.setenv("PATH", guests.path_with_real_guests(environment()["PATH"]))
    write(tmp_path, PROJECT)
    shell = {"claude-code": "Bash", "opencode": "bash"}[agent]
    steps = [
        "pytest -q",
        "touch sleeping; sleep 600",
        "rm sleeping; echo 'ANSWER = 42' > answer.py",
        "cat answer.py",
    ]

    def guest(request):
        if shell not in request.tools:
            return model.text("A title")
        if not steps:
            return model.text("It is mended.")
        if len(steps) == 1:  # the budget runs out with this reply, so its call may be cancelled before it runs
            server.client.set_budget(mission.id, "$0.01")
        return model.call(shell, command=steps.pop(0), description="A step")

    with model.MessagesServer(guest=guest, models=messages_models.CLAUDE) as api:
        arguments = ("Fix the failing tests", "--check", "pytest -q", "--agent", agent, "--budget", "$5")
        with Started("run", *arguments, cwd=tmp_path, env=api.env) as command:
            eventually(lambda: command.process.poll() is not None or any(home.glob("files/*/copies/*/*/sleeping")), 200)
            assert command.process.poll() is None, command.out + command.err
        eventually(lambda: not guests.processes_with(str(home)))

        server = start_server(base_url=api.url, api_key=api.key)
        [mission] = server.client.missions()
        paused = server.wait(mission)
        assert (paused.pause_reason, paused.tokens_used) == ("budget", api.tokens), paused.pause_detail
        assert (tmp_path / "answer.py").read_text() == PROJECT["answer.py"]

        server.client.set_budget(mission.id, "$5")
        server.client.resume(mission.id)
        ended = server.wait(mission)

    assert (ended.status, ended.tokens_used) == ("satisfied", api.tokens)
    assert {change.path for change in server.client.changes(mission.id)} == {"answer.py", "sleeping"}
    last = [request for request in api.of("guest") if shell in request.tools][-1]
    assert "1 failed in" in last.text and last.text.count("<goal>") == 1  # so it was one conversation throughout
