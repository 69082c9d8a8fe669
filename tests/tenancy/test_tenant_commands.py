"""The `run` checks and tasks of a workspace that the host admin has allowed them."""

from missionlog.agents.environment import sandbox
from tests.support.messages import by_turn, call, finish
from tests.support.parts import require
from tests.support.servers import refusal

LOOK = "env; id; cat /proc/*/environ; ls -R ~ {home} {data}; canary-tool"


def test_a_customer_gets_a_checked_verdict_on_its_files_and_sees_nothing_of_the_hosts_user(
    with_agents, tmp_path, home, monkeypatch
):
    require(sandbox.unavailable())
    for path in ("bin/canary-tool", ".m2/repository/canary.jar"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text("#!/bin/sh\necho the tool has run\n")
        (tmp_path / path).chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USER", "canary-user")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    server, look = with_agents(), LOOK.format(home=tmp_path, data=home)
    tenant = server.client_with("operator", "acme")
    files = {"numbers": tenant.upload(b"3\n1\n2\n").id, "pom.xml": tenant.upload(b"").id}
    check = {"run": f'{look}; test "$(head -1 sorted)" = 1'}
    spec = {
        "goal": "Sort",
        "files": files,
        "tasks": [{"key": "sort", "run": f"{look}; sort numbers > sorted"}],
        "rubric": [{"text": "It is sorted", "check": check}],
    }
    assert "allow_run" in str(refusal(tenant.start, spec))
    server.client.save_workspace("acme", allow_run=True)
    for more in (
        {"sandbox": False},
        {"workdir": str(tmp_path)},
        {"tasks": [{"key": "a", "run": ":", "env": ["USER"]}]},
    ):
        assert refusal(tenant.start, spec | more).status == 403
    for more in ({"read": str(tmp_path)}, {"env": "USER"}):
        assert refusal(tenant.start, spec | {"rubric": [{"text": "x", "check": check | more}]}).status == 403

    mission = tenant.wait(tenant.start(spec).id)
    assert mission.status == "satisfied" and b"".join(tenant.file(mission.id, "sorted")) == b"1\n2\n3\n"
    server.provider.scripts["worker"] = by_turn(call("shell", command=look), finish())
    unmet = tenant.wait(tenant.start(spec | {"tasks": [{"key": "look"}], "max_iterations": 1}).id)
    assert unmet.status == "max_iterations"
    for each in (mission, unmet):
        seen = repr([*tenant.transcript(each.id), *tenant.events(each.id)])
        assert "USER=sandbox" in seen
        assert not [word for word in ("canary-user", "canary.jar", "has run", "missionlog.db") if word in seen]

    waiting = tenant.start({"goal": "Later", "tasks": [{"key": "a", "run": "true"}], "propose": True})
    tenant.add_task(waiting.id, {"key": "b", "run": "echo more"})
    server.client.save_workspace("acme", allow_run=False)
    assert refusal(tenant.add_task, waiting.id, {"key": "c", "run": "echo"}).status == 403
    assert refusal(tenant.fork, mission.id).status == 403
    assert refusal(server.client.save_workspace, "default", allow_run=True).status == 422


def test_where_no_sandbox_can_start_a_tenants_command_is_never_run(server, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "unavailable", lambda: "bubblewrap is not installed")
    server.client.save_workspace("acme", allow_run=True)
    tenant = server.client_with("admin", "acme")
    task = {"key": "a", "run": f"touch {tmp_path}/ran", "max_attempts": 1}
    mission = tenant.wait(tenant.start({"goal": "Touch", "tasks": [task]}).id)
    assert "need a sandbox" in mission.tasks[0].error and not (tmp_path / "ran").exists()
