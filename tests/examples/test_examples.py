import shutil
import subprocess
from pathlib import Path

from missionlog.agents.environment import sandbox
from tests.support import messages as model
from tests.support.commands import environment, missionlog
from tests.support.messages import MessagesServer
from tests.support.parts import require

EXAMPLES = Path(__file__).parents[2] / "examples"
# It stands in for a command-line agent, and finds the mend only once a check's output has told it what fails.
AGENT = """#!/bin/sh
if grep -q test_answer; then echo 'ANSWER = 42' > answer.py; echo Mended it.; else echo It looks fine.; fi
"""


def test_the_keyless_mission_falls_short_once_and_leaves_the_checkout_clean(tmp_path):
    shutil.copytree(EXAMPLES / "keyless", tmp_path / "keyless", ignore=shutil.ignore_patterns("out"))
    subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path, check=True)
    (tmp_path / "keyless/out").mkdir()  # as an earlier run leaves it
    (tmp_path / "keyless/out/.mission").write_text("another")
    done = missionlog("run", "keyless/mission.yaml", "--json", cwd=tmp_path)
    assert (done.code, done.json["iteration"], done.json["diff"]) == (0, 2, "")
    assert "fax_header" in done.json["verdicts"][0]["guidance"]
    assert "fax" not in (tmp_path / "keyless/out/shop/receipts.py").read_text()


def test_the_claude_mission_is_planned_worked_and_judged_by_the_model(tmp_path):
    require(sandbox.unavailable())
    worker = model.by_turn(model.call("write_file", path="ARCHITECTURE.md", content="It is small."), model.finish())
    with MessagesServer(worker=worker) as api:
        done = missionlog("run", EXAMPLES / "claude/mission.yaml", cwd=tmp_path, env=api.env)
    assert done.code == 0, done.out + done.err
    assert (tmp_path / "ARCHITECTURE.md").exists() and api.of("planner") and api.of("evaluator")


def test_a_command_line_agent_is_told_what_still_fails(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_it.py").write_text("import answer\ndef test_answer():\n    assert answer.ANSWER == 42\n")
    (tmp_path / "answer.py").write_text("ANSWER = None\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\npythonpath = .\naddopts = --disable-plugin-autoload\n")
    (tmp_path / "claude").write_text(AGENT)
    (tmp_path / "claude").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{environment()['PATH']}"}
    done = missionlog("run", EXAMPLES / "cli-agent/mission.yaml", "--json", cwd=tmp_path, env=env)
    assert (done.code, done.json["iteration"], done.json["result"]["summary"]) == (0, 2, "Mended it.")
