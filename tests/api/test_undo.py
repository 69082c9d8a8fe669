"""Taking a mission's changes back, putting them back, and committing them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from missionlog.contracts.files import GitPerson
from tests.support import messages as model
from tests.support.file_work import work
from tests.support.servers import EXTERNAL, PATIENCE_S, refusal
from tests.support.trees import FORTY_LINES, make_repository, read_tree, sh, write


@pytest.fixture
def server(with_agents):
    return with_agents()


@pytest.fixture
def project(tmp_path):
    write(tmp_path, {"a.txt": FORTY_LINES, "data/local.db": b"\0\1", "inner/b.txt": "b\n", ".gitignore": "data/\n"})
    sh(tmp_path, "chmod 600 data/local.db; ln -s a.txt link")
    return tmp_path


def test_undo_brings_back_bytes_modes_and_links_and_can_be_undone(server, project):
    make_repository(project / "inner")
    first, client = read_tree(project), server.connect(server.token, on_behalf_of="Ada")
    mission = work(server, project, one="rm -rf data link inner/b.txt; chmod +x a.txt; mkdir new; echo x > new/x")
    changed, untouched = read_tree(project), (project / ".gitignore").stat()
    done = client.undo(mission.id)
    assert read_tree(project) == first != changed
    assert (done.changed, done.paths) == (5, ["a.txt", "data/local.db", "inner/b.txt", "link", "new/x"])
    assert (project / ".gitignore").stat().st_ctime_ns == untouched.st_ctime_ns
    assert {each.actor for each in client.changes(mission.id) if each.cause == "undo"} == {"Ada"}
    assert all(each.undone for each in client.changes(mission.id) if each.cause == "task")
    assert b"".join(client.diff(mission.id)) == b""
    assert "undone already" in str(refusal(client.undo, mission.id))
    assert read_tree(project) == first
    client.undo(mission.id, redo=True)
    assert read_tree(project) == changed
    assert "no undo to take back" in str(refusal(client.undo, mission.id, redo=True))
    client.undo(mission.id)
    assert read_tree(project) == first


def test_later_edits_are_kept_or_nothing_is_changed(server, project):
    mission = work(server, project, one="sed -i 's/line 3$/mine/' a.txt; echo x > new")
    sh(project, "sed -i 's/mine/the same line/' a.txt")
    edited = read_tree(project)
    refused = refusal(server.client.undo, mission.id)
    assert (refused.status, "a.txt: the same lines" in str(refused), read_tree(project)) == (409, True, edited)
    sh(project, "sed -i 's/the same line/mine/; s/line 33/another line/' a.txt")
    server.client.undo(mission.id)
    assert (project / "a.txt").read_text() == FORTY_LINES.replace("line 33", "another line")
    assert not (project / "new").exists()


def test_tasks_are_undone_one_by_one_and_a_retry_changes_nothing_more(with_agents, project, database_url):
    server = with_agents(database_url=database_url)
    mission = work(server, project, one="sed -i 's/line 3$/x/' a.txt", two="sed -i 's/line 33/y/' a.txt")
    client, file = server.client, project / "a.txt"
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: client.undo(mission.id, "one", key="first"), range(3)))
    assert answers == [answers[0]] * 3 and answers[0].paths == ["a.txt"]
    assert file.read_text() == FORTY_LINES.replace("line 33", "y")
    assert refusal(client.undo, mission.id, "two", key="first").status == 422
    client.undo(mission.id)
    assert file.read_text() == FORTY_LINES
    assert client.undo(mission.id, redo=True, key="again") == client.undo(mission.id, redo=True, key="again")
    assert file.read_text() == FORTY_LINES.replace("line 33", "y")
    assert "no task 'three'" in str(refusal(client.undo, mission.id, "three"))


def test_a_mission_that_can_still_change_files_is_not_undone_and_a_workdir_is_the_host_admins(server, project):
    client = server.client
    mission = client.start({"goal": "Wait", "workdir": str(project), "tasks": [{"key": "a"}], **EXTERNAL})
    for act in (client.undo, client.commit):
        assert "pause or cancel it first" in str(refusal(act, mission.id))
    client.pause(mission.id)
    assert "nothing to undo" in str(refusal(client.undo, mission.id))
    operator = server.client_with("operator")
    assert refusal(operator.undo, mission.id).status == refusal(operator.commit, mission.id).status == 403


def test_a_paused_mission_is_undone_once_its_task_has_stopped(server, project):
    client, gate, first = server.client, model.Gate(), read_tree(project)
    write_it = model.call("write_file", path="new", content="x")
    server.provider.scripts["worker"] = model.by_turn(write_it, model.finish().held(gate))
    tasks = [{"key": "a", "prompt": "Write"}, {"key": "b", "prompt": "Later", "wait_for": "go"}]
    mission = client.start({"goal": "Write", "workdir": str(project), "tasks": tasks, "sandbox": False})
    assert gate.arrived.wait(PATIENCE_S)
    client.pause(mission.id)
    assert "job task-1 still uses its files" in str(refusal(client.undo, mission.id))
    gate.release()
    server.wait(mission, lambda seen: not seen.jobs_running)
    assert client.undo(mission.id).paths == ["new"]
    server.provider.scripts["worker"] = model.by_turn(
        model.call("write_file", path="next", content="y"), model.finish()
    )
    client.signal(mission.id, "go")
    server.wait(client.resume(mission.id))
    assert [change.path for change in client.changes(mission.id, net=True)] == ["next"]
    client.undo(mission.id)
    assert read_tree(project) == first


def test_a_paused_mission_is_not_undone_under_the_evidence_that_it_is_judged_on(server, project):
    rubric = [{"text": "It exists", "check": {"run": "test -f new"}}, "It is good"]
    tasks = [{"key": "a", "run": "touch new"}]
    spec = {"goal": "Write", "workdir": str(project), "tasks": tasks, "rubric": rubric, "evaluator": "external"}
    mission = server.client.start(spec | {"evaluate_on": "idle"})
    server.claim("evaluation", mission)
    server.client.pause(mission.id)
    assert "cancel it first" in str(refusal(server.client.undo, mission.id))
    server.client.cancel(mission.id)
    assert server.client.undo(mission.id).paths == ["new"]


def test_a_directory_that_missionlog_made_is_undone_by_an_operator(server):
    mission, operator = work(server, None, one="echo x > new"), server.client_with("operator")
    assert operator.undo(mission.id).paths == ["new"]
    assert "deleted at version" in str(refusal(list, operator.file(mission.id, "new")))
    assert "no `workdir`" in str(refusal(server.client.commit, mission.id))


def test_a_commit_holds_only_the_missions_changes(server, project):
    make_repository(project)
    sh(project, "echo staged > staged; git add staged; sed -i 's/line 33/unstaged/' a.txt")
    mission = work(
        server, project, one="sed -i 's/line 3$/x/' a.txt; echo x > new; echo x > data/new", two="echo x > z"
    )
    client, grace = server.client, GitPerson(name="Grace", email="grace@example.org")
    client.undo(mission.id, "two")
    files = read_tree(project)
    on_branch = client.commit(mission.id, "tidy")
    assert sh(project, "git log --format=%an,%H -1 tidy; git rev-list --count HEAD") == f"Ada,{on_branch.commit}\n1\n"
    assert "exists already" in str(refusal(client.commit, mission.id, "tidy"))
    done = client.commit(mission.id, author=grace, key="once")
    assert (client.commit(mission.id, author=grace, key="once"), done.left_out) == (done, ["data/new"])
    assert sh(project, "git log --format=%an,%cn,%s -1") == "Grace,Grace,Tidy up\n"
    assert f"Mission: {mission.id}" in sh(project, "git log -1")
    assert sh(project, "git show --format= --numstat") == "1\t1\ta.txt\n1\t0\tnew\n"
    assert (sh(project, "git status --short"), read_tree(project)) == (" M a.txt\nA  staged\n", files)
    assert server.event_names(mission).count("ChangesCommitted") == 2
    assert "nothing to commit" in str(refusal(client.commit, mission.id))
