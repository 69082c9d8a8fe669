"""A new mission on the files that an earlier one has left."""

from pathlib import Path

import pytest

from tests.audit.histories import MISSION, satisfied
from tests.support.hosts import write
from tests.support.servers import EXTERNAL, refusal

CHECKS = [{"text": "Made", "check": {"run": "test -e made"}}, {"text": "Kept", "check": {"unchanged": "kept"}}]


def running(command):
    return [{"key": "a", "run": command}]


def state_of(server, mission):
    return server.call(server.engine.repository.get(f"mission/default/{mission.id}")).state


@pytest.mark.parametrize("in_workdir", [False, True])
def test_it_has_the_files_and_the_checks_and_compares_with_its_own_start(server, tmp_path, in_workdir):
    client, more = server.client, {"workdir": str(tmp_path)} if in_workdir else {}
    more |= {"files": {"kept": client.upload(b"first\n").id}, "rubric": CHECKS, "max_iterations": 1, "budget": "1M"}
    earlier = server.run(goal="Make it", tasks=running("echo 1 > made; echo second > kept"), **more)
    assert earlier.status == "max_iterations"

    later = server.wait(client.continue_mission(earlier.id, "Add more", tasks=running("cat made > more"), key="k"))
    assert (later.status, later.goal, later.rubric, later.budget) == ("satisfied", "Add more", earlier.rubric, 10**6)
    assert (later.workdir == earlier.workdir, Path(later.workdir, "more").read_text()) == (in_workdir, "1\n")
    assert client.continue_mission(earlier.id, "Add more", tasks=running("cat made > more"), key="k").id == later.id

    client.purge(earlier.id)
    client.undo(later.id)
    assert sorted(path.name for path in Path(later.workdir).iterdir()) == ["kept", "made"]
    last = server.wait(client.continue_mission(later.id, "Spoil it", tasks=running("echo third > kept")))
    assert "changed: kept" in last.verdict.criteria[1].output


def test_it_is_told_the_earlier_goal_result_and_changes_and_drops_what_a_model_judged(server, tmp_path):
    write(tmp_path, {"old": "", "edited": ""})
    tasks = running("mkdir d; echo > d/new; echo x > edited; rm old; echo All done")
    earlier = server.client.start({**MISSION, "tasks": tasks, "workdir": str(tmp_path)})
    server.client.complete(server.claim("evaluation", earlier), satisfied("a"))
    earlier = server.wait(earlier)

    later = server.client.continue_mission(earlier.id, "Now the docs", rubric="The docs say so")
    assert [criterion.text for criterion in later.rubric] == ["The docs say so"]
    assert server.claim("plan", later).context["continues"] == {
        "id": earlier.id,
        "goal": MISSION["goal"],
        "status": "satisfied",
        "summary": earlier.result.summary,
        "changes": ["added: d/new", "changed: edited", "removed: old"],
    }
    assert server.client.continue_mission(earlier.id, "Say hello").kind == "goal"


def test_it_is_refused_while_the_earlier_one_is_active_or_its_commands_run(server, tmp_path):
    earlier = server.client.start({"goal": "Wait", "tasks": running("until [ -e go ]; do sleep 0.05; done")})
    directory = server.wait(earlier, lambda now: now.workdir and Path(now.workdir).exists()).workdir
    assert "is running" in str(refusal(server.client.continue_mission, earlier.id, "More"))
    server.client.cancel(earlier.id)
    assert "still runs" in str(refusal(server.client.continue_mission, earlier.id, "More"))
    Path(directory, "go").touch()
    assert refusal(server.client.continue_mission, server.wait(earlier).id, " ").status == 422
    assert len(list(server.client.missions())) == 1


def test_an_operator_continues_only_what_needs_no_host_power(server, tmp_path):
    operator = server.client_with("operator", name="olga")
    own = operator.cancel(operator.start({**MISSION, "files": {"a": operator.upload(b"a").id}}).id)
    later = operator.continue_mission(own.id, "More")
    assert (later.owner, b"".join(operator.file(later.id, "a"))) == ("olga", b"a")
    for power in ({"tasks": running("true")}, {"sandbox": False}, {"rubric": CHECKS[:1]}):
        assert refusal(operator.continue_mission, own.id, "More", **power).status == 403
    for power in ({"tasks": running("true")}, {"workdir": str(tmp_path)}):
        hosts = server.wait(server.client.cancel(server.client.start({**MISSION, **power}).id))
        assert refusal(operator.continue_mission, hosts.id, "More").status == 403
    assert refusal(server.client_with("admin", "acme").continue_mission, own.id, "More").status == 404


def test_commands_stay_in_the_sandbox_after_a_models_work(server):
    client = server.client
    earlier = client.start(
        {"goal": "Work", "tasks": [{"key": "a", "worker": "model", "wait_for": "never"}], **EXTERNAL}
    )
    client.cancel(earlier.id)
    later = client.continue_mission(earlier.id, "More", tasks=running("true"), propose=True)
    client.replace_plan(later.id, running("false"))
    assert state_of(server, later).is_sandboxed
    client.cancel(later.id)
    assert state_of(server, client.continue_mission(later.id, "More", tasks=running("true"), propose=True)).is_sandboxed
