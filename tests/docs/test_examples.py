"""Each of the manual's examples runs, or is listed here with the reason why it cannot.

An example runs as it is written, but for its addresses and paths, which are replaced with the test's own. The model is
the scripted one.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
import yaml
from standardwebhooks import Webhook

from missionlog.agents.environment import sandbox
from missionlog.app.prices import load_prices
from missionlog.cli.run.arguments import mission_from_arguments
from missionlog.domain.mission.spec import MissionSpec, Profile
from tests.support import messages as model
from tests.support.commands import environment
from tests.support.hosts import git, write
from tests.support.manual import PAGES, ROOT, blocks
from tests.support.parts import require
from tests.support.ports import free_port
from tests.support.servers import EXTERNAL

# By page, language and a pattern of the text.
NOT_RUN_HERE = {
    ("cluster", ".*", ""): "tests/cluster/test_manual.py runs them",
    ("events", "python", ""): "the tests of the event stream run it",
    ("steering", "console", "steer ID"): "it needs the id of a running mission; tests/cli runs these commands",
    ("projects", "sh", "Fix the parser"): "they need a Go or Node project; tests/verdicts has such missions",
    ("missions", "sh", "continue ID"): "it needs the id of an ended mission; tests/cli runs this command",
    ("models", "sh", "test-live"): "it spends money; the same tests run against the scripted server",
    ("rubrics", "text", "now skipped"): "it is a check's output, which tests/verdicts asks for",
    ("sandbox", "sh", "undo ID"): "the example on the page of files runs the same commands",
    ("sandbox", "sh", "--allow-host"): "its hosts do not exist; the tests of the network allow their own",
    ("sandbox", "console", "cat .env"): "it is an agent's view; the tests of secrets show it",
    ("README|guests", "sh", "--agent claude-code"): "tests/agents/guests/test_real_agents.py runs that command",
    ("architecture", "", "─"): "a drawing",
    ("dashboard", "sh", "apt-get"): "it installs system packages, and then runs a part of this suite and a benchmark",
    ("performance", "sh", "bench"): "it takes minutes and installs other engines; tests/test_bench.py runs a small one",
}
RUN = set()


def pages(name):
    return [page for page in PAGES if name is None or page.stem in name.split("|")]


def each(language, matching="", page=None, name="text"):
    found = blocks(language, matching, pages(page))
    RUN.update(example.id for example in found)
    return pytest.mark.parametrize(name, found)


def test_every_example_runs_or_has_a_reason_not_to():
    excused = {each.id for page, language, text in NOT_RUN_HERE for each in blocks(language, text, pages(page))}
    assert [example.id for example in blocks(".*") if example.id not in RUN | excused] == []


def replaced(text, replacements):
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


@each("sh", r"\Amake ")
def test_make_knows_each_target(text):
    """Only as a dry run: these install the project, and run this suite."""
    require(None if shutil.which("make") else "make is missing: apt-get install make")
    for program, *arguments in (line.partition("#")[0].split() for line in text.splitlines()):
        if program == "make":
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
        else:
            assert os.access(ROOT / program, os.X_OK)


@each("sh", "missionlog doctor")
def test_doctor_finds_nothing_broken_after_an_install(shell, text):
    """tests/test_install.py does the installing."""
    assert re.search("database +ok", shell(replaced(text, {"pip install .": ":"})))


@each("sh", r"\Amissionlog ls$", "getting-started")
@each("sh", "examples/keyless", "getting-started", name="run")
def test_the_first_mission_runs_and_can_be_looked_at(shell, tmp_path, run, text):
    shutil.copytree(ROOT / "examples/keyless", tmp_path / "examples/keyless", ignore=shutil.ignore_patterns("out"))
    printed = shell(run + text)
    assert "Ended as satisfied" in printed and "at version 12" in printed


@each("sh|console", "Fix the failing tests(?!.*--agent)")
def test_the_failing_tests_are_fixed(shell, with_model, project, text):
    script = text.replace("/path/to/missionlog/.venv/bin", sysconfig.get_path("scripts"))
    assert "+ANSWER = 42" in shell(script, with_model)


@each("sh", r"\Allama-server")
def test_a_local_model_needs_no_key(shell, project, provider, text):
    """The scripted server stands in for llama.cpp, which needs a model's weights."""
    provider.key = "none"
    _, command = replaced(text, {"http://127.0.0.1:8080": provider.url}).split("\n", 1)
    assert "Ended as satisfied" in shell(command)
    assert provider.of("worker")[0].body["max_tokens"] == 4096


@each("yaml", "^goal: Count", "getting-started")
@each("sh", r"\Amissionlog run mission\.yaml$", name="run")
def test_the_first_mission_file_is_satisfied(shell, tmp_path, run, text):
    (tmp_path / "mission.yaml").write_text(text)
    (tmp_path / "README.md").write_text("one\ntwo\n")
    shell(run)
    assert (tmp_path / "count.txt").read_text().split()[0] == "2"


def satisfied(server, project, text):
    (project / "mission.yaml").write_text(text)
    spec = mission_from_arguments(str(project / "mission.yaml"))
    if not spec.research:
        spec = spec.model_copy(update={"workdir": str(project)})
    # Or the last verdict would wait for the interval after an interim one.
    mission = server.wait(server.client.start(spec.model_copy(update={"eval_interval_s": 0})))
    assert mission.status == "satisfied", mission.verdict
    return mission


@each("yaml", "^goal: (?!Count|Lower|Summarise the sales)")
def test_each_mission_file_is_satisfied(with_model, project, tmp_path_factory, monkeypatch, text):
    monkeypatch.setenv("PATH", environment()["PATH"])
    held_out = shutil.copytree(project / "tests", tmp_path_factory.mktemp("held") / "out")
    assert satisfied(with_model, project, text.replace("/srv/held-out", str(held_out))).tokens_used


@each("yaml", "^goal: Summarise the sales")
def test_a_mission_file_s_files_are_uploaded(shell, with_model, tmp_path, text):
    write(tmp_path, {"mission.yaml": text, "data/sales.csv": "north,5\n"})
    assert "Ended as satisfied" in shell("missionlog run mission.yaml --no-sandbox", with_model)
    assert (tmp_path / "in/sales.csv").read_text() == "north,5\n"


@each("yaml", "^goal: Lower", "research")
@each("sh", r"\Agit ", "research", name="commands")
def test_research_leaves_what_the_git_commands_show(shell, with_model, provider, project, commands, text):
    provider.scripts["worker"] = model.by_turn(model.call("write_file", path="better", content="Yes"), model.finish())
    (project / "project/score.py").write_text("import os\nprint(0.1 if os.path.exists('better') else 0.2)\n")
    git(project / "project", "commit", "-am", "Score")
    mission = satisfied(with_model, project, text)
    assert "+Yes" in shell("cd project\n" + re.sub(r"\bID\b", mission.id, commands))
    assert f"refs/missionlog/{mission.id}" not in shell("git -C project for-each-ref")


@each("yaml", "^sandbox:")
def test_a_sandbox_is_opened_as_shown(server, text):
    opened = MissionSpec(goal="Work", **yaml.safe_load(text)).sandbox
    mission = server.client.start({"goal": "Work", "rubric": "It is done", "sandbox": opened, **EXTERNAL})
    assert next(server.client.events(mission.id)).data["spec"]["sandbox"] == opened.model_dump(mode="json")


@each("yaml", "^name:")
def test_each_profile_can_be_applied(shell, server, tmp_path, text):
    (tmp_path / "agent.yaml").write_text(text)
    shell("missionlog agents apply agent.yaml", server)
    assert Profile(**yaml.safe_load(text)) in server.client.agents()


@each("yaml", "cache_read")
def test_the_price_file_adds_to_the_list_prices(tmp_path, text):
    (tmp_path / "prices.yaml").write_text(text)
    assert set(load_prices(tmp_path / "prices.yaml")) > set(load_prices(None))


@each("text", r"\A/")
def test_each_chat_message_starts_a_run(start_server, project, text):
    client = start_server(roles={"api"}).client
    reply = client.say("general", text.replace("/srv/model", str(project / "project")))
    assert client.mission(reply.mission_id).rubric[-1].text in text.splitlines()[-1]


@each("console", r"\A\$ missionlog chat")
def test_each_way_to_chat_is_answered(shell, start_server, tmp_path, text):
    """With no terminal, the first command reads its input. tests/cli/test_terminal.py gives it a terminal."""
    server = start_server(roles={"api"})
    (tmp_path / "request.txt").write_text("/mission pause")
    shell(text, server, input="/mission Work\nRubric: It is done")
    assert [mission.status for mission in server.client.missions()] == ["paused"]


@each("console", r"\A\$ missionlog serve &")
def test_an_external_worker_serves_a_mission(shell, tmp_path, text):
    shutil.copytree(ROOT / "examples/external-worker", tmp_path / "examples/external-worker")
    # A person types the second command only when the server has spoken.
    wait = 'until ls "$MISSIONLOG_HOME"/servers/*.live >/dev/null 2>&1; do sleep 0.05; done'
    port = free_port()
    printed = shell(replaced(text, {"serve &": f"serve --port {port} &\n{wait}", ":8470": f":{port}"}))
    assert re.search("4 words.*5 words.*Ended as completed", printed, re.DOTALL)


@each("python", page="api|workers|files|schedules")
def test_each_program_runs(shell, server, tmp_path, text):
    (tmp_path / "program.py").write_text(text)
    shell(f"'{sys.executable}' program.py", server)
    assert list(server.client.missions()) or list(server.client.schedules())


@each("python", page="workspaces")
def test_a_tenants_program_gets_its_verdict(shell, server, text):
    require(sandbox.unavailable())
    shell(f"{sys.executable} -", server, input=text)
    assert server.client.workspace("acme").usage.stored_bytes


@each("sh", r"\Amissionlog workspaces set")
def test_a_tenant_is_made_and_later_deleted(shell, server, text):
    assert re.search(r"stored_bytes: 10,000,000,000 \(.*allow_run: yes", shell(text, server, ACME_KEY="key"), re.DOTALL)
    more = ("secrets --workspace acme", "secrets rotate", "workspaces delete acme --yes")
    printed = shell("".join(f"missionlog {command}\n" for command in more), server)
    assert re.search("ANTHROPIC_API_KEY.*newest key: 1.*Deleted", printed, re.DOTALL)


@each("sh", r"\Amissionlog schedule add")
def test_a_schedule_is_added_and_then_managed_by_the_end_of_its_id(shell, server, tmp_path, text):
    (tmp_path / "mission.yaml").write_text("goal: Report\n")
    assert re.search(r"06:30 CES?T +Report", shell(text, server))
    [schedule] = server.client.schedules()
    commands = "".join(f"missionlog schedule {verb} {schedule.id[-5:]}\n" for verb in ("pause", "resume", "rm"))
    assert re.search("Paused.*Resumed.*06:30.*Removed", shell(commands, server), re.DOTALL)
    assert schedule.mission.budget == 2_000_000


@each("sh", "missionlog blame", "files")
def test_a_missions_changes_are_seen_undone_and_committed(shell, with_model, project, text):
    git(project, "config", "user.name", "Ada")
    git(project, "config", "user.email", "ada@example.org")
    run, rest = text.split("\n", 1)
    shell(run, with_model)
    printed = shell(re.sub(r"\bID\b", next(with_model.client.missions()).id, rest), with_model)
    assert re.search(r"\+ANSWER = 42.*write_file call.*Undid.*Put back.*Committed", printed, re.DOTALL)
    assert shell("git status --short answer.py; git log -1 --format=%s") == "Mend the answer\n"


@each("sh", r"\Acurl", "api")
def test_each_request_is_accepted(shell, server, text):
    require(None if shutil.which("curl") else "curl is missing: apt-get install curl")
    assert json.loads(shell(text, server))["id"] == next(server.client.missions()).id


@each("json", "mcpServers")
def test_an_mcp_client_can_start_the_server(server, text):
    [entry] = json.loads(text)["mcpServers"].values()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    env = environment({"MISSIONLOG_URL": server.url, "MISSIONLOG_TOKEN": server.token})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([entry["command"], *entry["args"]], env=env, **pipes) as mcp:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}), file=mcp.stdin)
        mcp.stdin.flush()
        assert json.loads(mcp.stdout.readline())["result"]["serverInfo"]["name"] == "missionlog"


@each("sh", r"\Amissionlog webhook add")
def test_a_webhook_is_sent_what_it_asked_for(shell, server, receiver, text):
    secret = shell(replaced(text, {"https://example.com/hook": f"{receiver.url} --allow-private"}), server).split()[-1]
    server.run(goal="Greet", tasks=[{"key": "greet", "run": "true"}])
    receiver.received(1)
    assert Webhook(secret).verify(receiver.posts[0].body, receiver.posts[0].headers)["type"].endswith("MissionEnded")


@each("sh", r"\Amissionlog channel add")
def test_a_channel_is_told_of_the_ending(shell, server, receiver, text):
    shell(replaced(text, {"tgram://BOT_TOKEN/CHAT_ID": f"json://127.0.0.1:{receiver.server_port}"}), server)
    server.run(goal="Greet", tasks=[{"key": "greet", "run": "true"}], notify="team")
    assert "completed" in str(receiver.received(1))


@each("sh", r"\Amissionlog (?!backup)", "auditing")
def test_each_auditors_command_works(shell, server, tmp_path, text):
    """Words in capitals stand for a mission, an export of it and the signer's key."""
    client = server.client
    client.save_agent({"name": "careful"})
    mission = client.start({"goal": "Report", "rubric": "It is done", "tasks": [{"key": "a"}], **EXTERNAL})
    for number in range(40):
        client.steer(mission.id, f"Advice {number}")
    client.cancel(mission.id)
    (tmp_path / "FILE").write_bytes(b"".join(client.export(mission.id)))
    (tmp_path / "settings.yaml").write_text("budget: 1M\n")
    script = re.sub(r"\bID\b", mission.id, text).replace("PUBLIC_KEY", next(client.signing_keys()).public_key)
    assert re.search(r"Intact|The fork is|At version", shell(script, server))


def with_history(server, directory):
    server.run(goal="Greet", tasks=[{"key": "greet", "run": "echo hello"}])
    (directory / "checkpoint.jsonl").write_bytes(b"".join(server.client.checkpoint()))


@each("sh", "missionlog erase", "erasure")
def test_a_mission_is_erased_and_the_store_still_verifies(shell, server, text):
    mission = server.run(goal="Greet", tasks=[{"key": "greet", "run": "echo hello"}])
    assert "by 1 signed erasure" in shell(re.sub(r"\bID\b", mission.id, text), server)


@each("sh", r"\Amissionlog backup")
def test_a_backup_of_sqlite_is_restored(shell, server, tmp_path, text):
    with_history(server, tmp_path)
    (tmp_path / "new").mkdir()
    assert "All that the checkpoint names is still there" in shell(text, NEW_HOME="new")


@each("sh", r"\Apg_dump")
def test_a_backup_of_postgres_is_restored(shell, start_server, postgres, tmp_path, text):
    require(None if shutil.which("pg_dump") else "pg_dump is not on PATH: apt-get install postgresql-client")
    with_history(start_server(database_url=(url := postgres.new_database())), tmp_path)
    printed = shell(text, MISSIONLOG_DATABASE_URL=url, NEW_EMPTY_DATABASE_URL=postgres.new_database())
    assert "All that the checkpoint names is still there" in printed


@each("sh", "MISSIONLOG_RESULT")
def test_a_shell_task_reports_as_shown(server, text):
    mission = server.run(goal="Lint", tasks=[{"key": "lint", "run": text}])
    assert (mission.tasks[0].progress, mission.tasks[0].result.metrics) == (40, {"lint_errors": 0})
    assert mission.tokens_used == 1020
