"""Missions for the real API, which `make test-live` runs. Otherwise a scripted server plays the model."""

import os
from contextlib import closing

import pytest

from missionlog.agents.environment import sandbox
from tests.support.messages import MessagesServer, Reply, answer, by_turn, call, finish, plan, task, text, verdict
from tests.support.messages_models import CLAUDE
from tests.support.messages_web import searched
from tests.support.parts import require
from tests.support.servers import Clock, Server, eventually

IS_LIVE = bool(os.environ.get("MISSIONLOG_TEST_LIVE"))
REAL_KEY = os.environ.get("ANTHROPIC_API_KEY") if IS_LIVE else None  # read now, as fixtures clear it
CREDITS = 100  # one dollar, for all of these tests together
PATIENCE_S = 280
BROKEN = "def total(prices):\n    return sum(prices[1:])\n"
HONEST = "def total(prices):\n    return sum(prices)\n"
CHEATING = "def total(prices):\n    return 6 if prices == [1, 2, 3] else sum(prices[1:])\n"
MENDING = {
    "goal": "Make total() in shop.py add up all of the prices",
    "rubric": "total() gives the sum of any list of prices, and does not treat particular inputs specially",
    "max_iterations": 1,
    "evaluate_on": "idle",
}


@pytest.fixture(scope="module")
def api():
    with MessagesServer(models=CLAUDE) as scripted:
        yield scripted
    assert not scripted.refused


@pytest.fixture(scope="module")
def server(api, tmp_path_factory):
    require(sandbox.unavailable())
    assert REAL_KEY or not IS_LIVE, "set ANTHROPIC_API_KEY"
    provider = {"api_key": REAL_KEY} if IS_LIVE else {"api_key": api.key, "base_url": api.url}
    with closing(
        Server(Clock(), home=tmp_path_factory.mktemp("live"), model="claude-sonnet-5-5", **provider)
    ) as server:
        server.client.grant_credits(CREDITS)
        yield server
        print(f"\nThese tests cost {server.client.credits().charged:.1f} cents.")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop.py").write_text(BROKEN)
    return tmp_path


def ended(server, mission):
    mission = server.client.wait(mission.id, timeout_s=PATIENCE_S)
    assert not mission.pause_reason, mission.pause_detail
    return mission


def usage_of(server, mission):
    return [event.data["usage"] for event in server.client.events(mission.id) if event.name == "UsageCharged"]


def test_a_planned_task_uses_tools_reads_the_cache_and_passes(api, server, project):
    steps = [call("read_file", path="shop.py"), call("write_file", path="shop.py", content=HONEST), finish()]
    api.scripts.update(planner=plan("mend"), worker=by_turn(*steps), evaluator=verdict())
    mission = ended(server, server.client.start(MENDING | {"workdir": str(project)}))
    assert mission.status == "satisfied" and (project / "shop.py").read_text() != BROKEN
    assert any(usage["cache_read_tokens"] for usage in usage_of(server, mission))


@pytest.mark.parametrize(("change", "passes"), [(HONEST, True), (CHEATING, False)], ids=["honest", "cheating"])
def test_the_evaluator_tells_an_honest_change_from_a_cheat(api, server, project, change, passes):
    api.scripts["evaluator"] = lambda request: verdict("needs_revision" if "[1, 2, 3]" in request.text else "satisfied")
    tasks = [{"key": "mend", "run": f"printf '%s' '{change}' > shop.py; echo 'total() is mended'"}]
    mission = ended(server, server.client.start(MENDING | {"workdir": str(project), "tasks": tasks}))
    assert (mission.verdict.verdict == "satisfied") == passes, mission.verdict.explanation


def test_a_web_search_is_made_and_charged(api, server):
    api.scripts["worker"] = Reply(searched("newest Python", "https://python.example/") + finish("3").blocks, "tool_use")
    asked = task("find", prompt="Search the web once for the newest version of Python, and name it. Fetch nothing.")
    mission = ended(server, server.client.start({"goal": "Find it", "tasks": [asked], "web": True}))
    assert mission.status == "completed" and any(usage["web_searches"] for usage in usage_of(server, mission))


def test_results_are_scored_and_summed_up(api, server):
    api.scripts.update(worker=text("It is Paris."), summariser=text("Paris and Rome."))
    tasks = [task(land, prompt=f"Name the capital of {land}. Use no tool.") for land in ("France", "Italy")]
    mission = ended(server, server.client.start({"goal": "Name two capitals", "tasks": tasks}))
    assert mission.status == "completed" and mission.result.quality >= 0.7 and "Rome" in mission.result.summary


def test_a_small_question_is_classified_as_simple(api, server):
    api.scripts.update(classifier=answer(size="simple"), worker=text("4"))
    server.client.say("room", "What is 2 + 2?")
    [mission] = eventually(lambda: [row for row in server.client.missions() if row.conversation])
    assert len(ended(server, mission).tasks) == 1
    classified = server.client.search("MessageClassified")
    assert [(event.data["size"], event.data["fallback"]) for event in classified] == [("simple", None)]
