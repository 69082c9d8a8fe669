"""What can and cannot be changed while a mission waits for its launch."""

import pytest

from tests.support.servers import EXTERNAL, refusal

TASKS = [{"key": "build"}, {"key": "deploy"}, {"key": "announce", "depends_on": ["deploy"]}]
MISSION = {"goal": "Ship it", "rubric": "It is shipped", "tasks": TASKS, **EXTERNAL, "evaluate_on": "idle"}


@pytest.fixture
def server(start_server):
    return start_server(roles={"api"})


@pytest.mark.parametrize("forked", [False, True])
@pytest.mark.parametrize("added", [[], ["deploy"]])
def test_a_task_that_is_stopped_before_the_launch_leaves_the_proposal_and_is_never_repeated(server, added, forked):
    client, mission = server.client, server.client.start({**MISSION, "planner": "repeat", "propose": True})
    proposal = client.stop_task(mission.id, "deploy").proposal
    assert ([task.key for task in proposal.tasks], proposal.agents, str(proposal.credits)) == (["build"], 1, "0.25")
    for key in added:
        client.add_task(mission.id, {"key": key, "prompt": "Corrected"})
    mission = client.launch((client.fork(mission.id) if forked else mission).id)
    for job in client.claim("task", limit=5):
        client.complete(job)
    client.complete(server.claim("evaluation"), {"verdict": "needs_revision"})
    repeated = [(task.key, task.prompt) for task in client.tasks(mission.id) if task.iteration == 2]
    assert repeated == [("build", ""), *((key, "Corrected") for key in added)]


def test_with_every_task_stopped_before_the_launch_nothing_is_made_up_to_repeat(server):
    client, mission = server.client, server.client.start({**MISSION, "planner": "repeat", "propose": True})
    for key in ("build", "deploy"):
        client.stop_task(mission.id, key)
    client.launch(mission.id)
    client.complete(server.claim("evaluation"), {"verdict": "needs_revision"})
    assert client.mission(mission.id).status == "blocked"


def test_a_goal_takes_no_task_graph_on_any_route(server):
    goal = server.client.start({"goal": "Write a haiku", "kind": "goal", "propose": True})
    assert refusal(server.client.replace_plan, goal.id, TASKS).status == 409
    assert refusal(server.client.add_task, goal.id, TASKS[0]).status == 409


def test_no_new_plan_takes_the_place_of_a_forks_finished_tasks(server):
    """Its tasks would be numbered from 1 again, and so take over their sessions."""
    client, parent = server.client, server.client.start(MISSION)
    client.complete(server.claim("task"), {"summary": "built"})
    fork = client.fork(parent.id, propose=True)
    assert [task.key for task in fork.proposal.tasks] == ["deploy", "announce"]
    assert refusal(client.replace_plan, fork.id, [{"key": "other"}]).status == 409
    assert refusal(client.launch, fork.id, single_agent=True).status == 409
    assert client.launch(fork.id).tasks[0].result.summary == "built"


def test_a_fork_of_a_models_directory_stays_sandboxed_whatever_its_new_plan(server):
    client = server.client
    parent = client.start({**MISSION, "tasks": [{"key": "write", "worker": "model"}]})
    fork = client.replace_plan(client.fork(parent.id, propose=True).id, [{"key": "test", "run": "make test"}])
    assert server.call(server.engine.repository.get(f"mission/default/{fork.id}")).state.is_sandboxed


def test_resuming_a_proposal_in_chat_says_that_it_waits_for_a_launch(server):
    server.client.save_agent({"defaults": {"propose": True}})
    server.client.say("room", "/goal Write a haiku")
    assert "until you launch" in server.client.say("room", "/goal resume").reply
