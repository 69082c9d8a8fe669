import shutil
import subprocess
from pathlib import Path

from missionlog.agents.environment import sandbox
from tests.support import messages as model
from tests.support.commands import missionlog
from tests.support.messages import MessagesServer
from tests.support.parts import require

EXAMPLES = Path(__file__).parents[2] / "examples"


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


def test_the_guest_example_is_refused_at_once_where_its_agents_are_not_installed(tmp_path):
    assert missionlog("agents", "apply", EXAMPLES / "guest/agents.yaml").code == 0
    env = {"PATH": str(tmp_path), "ANTHROPIC_API_KEY": "unused"}
    refused = missionlog("run", EXAMPLES / "guest/mission.yaml", cwd=tmp_path, env=env)
    assert refused.code == 2 and "`claude-agent-acp` is not on PATH; install it with: npm" in refused.err
