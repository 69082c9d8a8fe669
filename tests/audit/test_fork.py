"""Forks: what they keep, what they drop, and who may make one."""

import json
import os
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import pytest

from missionlog.domain.mission.outcomes import Done, Result
from missionlog.domain.mission.rules.due import Lane
from missionlog.domain.mission.session import Entry
from missionlog.store.audit.export import ExportReader
from tests.audit.histories import MISSION, SECRET, USAGE, exported, report, satisfied
from tests.support.hosts import git, repository, write
from tests.support.servers import EXTERNAL, refusal

CHAIN = [{"key": "a"}, {"key": "b", "depends_on": ["a"]}, {"key": "c", "depends_on": ["b"]}]


def statuses(mission):
    return {task.key: task.status for task in mission.tasks}


def work_through(server, mission):
    """Be a planner, worker and evaluator with whom everything succeeds."""
    client = server.client
    while not (mission := client.mission(mission.id)).ended_at:
        [job] = client.claim("plan", "task", "evaluation", mission_id=mission.id, wait_s=30)
        answers = {"plan": {"tasks": [{"key": "more"}]}, "task": {}, "evaluation": satisfied("a")}
        client.complete(job, answers[job.kind])
    return mission


def test_finished_work_is_kept_and_leases_and_approvals_are_dropped(any_server):
    client = any_server.client
    parent = client.start({**MISSION, "tasks": [*CHAIN, {"key": "d", "depends_on": ["a"]}]})
    client.complete(any_server.claim("task"), {"artifacts": [{"name": "a.md", "content": "# A"}]}, USAGE)
    client.approve(client.ask_approval(any_server.claim("task"), "pay", 1, checkpoint="paid"))
    held = any_server.claim("task")
    client.ask_approval(any_server.claim("task"), "pay", 2)
    before = client.steer(parent.id, "Be brief")

    fork = client.fork(parent.id, budget="1M")
    assert statuses(fork) == {"a": "completed", "b": "pending", "c": "pending", "d": "pending"}
    assert (fork.tokens_used, fork.credits, fork.budget) == (0, 0, 1_000_000)
    assert (fork.open_approvals, fork.jobs_running, list(client.approvals(fork.id))) == ([], [], [])
    assert (fork.forked_from.id, fork.forked_from.version) == (parent.id, before.version)
    assert client.mission(parent.id) == before
    assert refusal(client.complete, held.model_copy(update={"id": held.id.replace(parent.id, fork.id)})).status == 409

    client.steer(fork.id, "Be kind")
    job = any_server.claim("task", fork)
    assert (job.task.key, job.checkpoint, job.context["attempt"], job.context["approvals"]) == ("b", None, 1, [])
    assert job.context["dependencies"]["a"]["artifacts"][0]["content"] == "# A"
    assert client.heartbeat(job).directives == ["Be brief", "Be kind"]
    client.complete(job)
    assert work_through(any_server, fork).status == "satisfied"


def test_a_fork_at_any_version_runs_to_its_end(server, missionlog):
    client = server.client
    parent = client.start({**MISSION, "tasks": CHAIN})
    client.complete(server.claim("task"))
    client.fail(server.claim("task"), "broken", retry=False)
    client.complete(server.claim("evaluation"), {"verdict": "needs_revision"})
    parent = work_through(server, parent)
    for version in range(1, parent.version + 1):
        fork = work_through(server, client.fork(parent.id, at=version))
        assert (fork.status, set(statuses(fork)) >= {"a", "b", "c"}) == ("satisfied", True), version
    assert missionlog("verify", "--store").code == 0


def test_a_metered_fork_reserves_for_open_tasks_and_pays_for_nothing_twice(server):
    server.client.grant_credits("1.75", "acme")
    client, worker = server.client_with("operator", "acme"), server.client_with("worker", "acme")
    parent = client.start({"goal": "Work", "tasks": [{"key": key} for key in "abc"], **EXTERNAL})
    done, failed, _ = worker.claim("task", limit=3, wait_s=30)
    worker.complete(done, usage=USAGE)
    worker.fail(failed, "broken", retry=False)

    fork = client.fork(parent.id)
    assert (fork.estimate, client.credits().reserved) == (Decimal("0.25"), Decimal("0.25"))
    client.fork(parent.id)
    assert refusal(client.fork, parent.id).status == 402
    worker.complete(*worker.claim("task", mission_id=fork.id, wait_s=30))
    fork = client.mission(fork.id)
    assert (fork.status, fork.credits, client.credits().charged) == ("partially_failed", 0, Decimal("1.25"))


def test_another_rubric_judges_the_same_evidence_anew(server, tmp_path, missionlog):
    parent = report(server)
    (tmp_path / "changes").write_text("rubric: [{text: Long, check: {metric: pages, op: '>', value: 10}}]")
    printed = missionlog("fork", parent.id, "--changes", tmp_path / "changes", "--max-iterations", 1, "--json")
    strict = server.wait(json.loads(printed.out)["id"])
    assert (strict.status, len(strict.verdicts)) == ("max_iterations", 1)
    assert "write reports 3" in strict.verdict.criteria[0].output
    assert "TaskStarted" not in server.event_names(strict)

    fork = server.client.mission(missionlog("fork", parent.id, "--rubric", "It is in French").out.strip())
    context = server.claim("evaluation", fork).context
    assert (fork.verdict, context["rubric"][0]["text"]) == (None, "It is in French")
    assert context["tasks"][0]["result"]["artifacts"][0]["content"] == SECRET


def test_a_batch_can_be_judged_by_a_rubric(server):
    parent = server.client.start({"goal": "Work", "tasks": [{"key": "a"}], **EXTERNAL})
    server.client.complete(server.claim("task"), {"metrics": {"errors": 0}})
    fork = server.client.fork(parent.id, rubric=[{"text": "Clean", "check": {"metric": "errors", "value": 0}}])
    assert (fork.kind, fork.status) == ("mission", "satisfied")


def test_a_fork_goes_on_from_a_mission_that_ran_out_of_iterations(server):
    parent = server.client.start({**MISSION, "tasks": [{"key": "a"}], "max_iterations": 1})
    server.client.complete(server.claim("task"))
    server.client.complete(server.claim("evaluation"), {"verdict": "needs_revision", "guidance": "Add sources"})
    fork = server.client.fork(parent.id)
    assert (fork.status, fork.iteration, fork.max_iterations) == ("needs_revision", 2, 2)
    assert server.claim("plan", fork).context["guidance"] == "Add sources"


def test_a_fork_takes_up_what_a_cancel_cut_short_but_not_what_a_person_stopped(server):
    client = server.client
    parent = client.start({**MISSION, "tasks": [*CHAIN, {"key": "d"}]})
    server.claim("task")
    client.stop_task(parent.id, "d")
    client.cancel(parent.id, cascade=True)
    assert statuses(client.fork(parent.id)) == {"a": "pending", "b": "pending", "c": "pending", "d": "cancelled"}


def test_a_fork_has_blobs_of_its_own_and_knows_those_that_were_purged(server):
    client, parent = server.client, report(server)
    transcript = [entry.data for entry in client.transcript(parent.id, "print")]
    early = client.fork(parent.id)
    client.purge(parent.id)
    late = client.fork(parent.id)
    assert [entry.data for entry in client.transcript(early.id, "print")] == transcript != []
    for fork, content, purged in ((early, SECRET, 0), (late, None, 1), (client.fork(late.id), None, 1)):
        assert [artifact.content for artifact in client.artifacts(fork.id)] == [content]
        export = ExportReader(BytesIO(exported(server, fork)), trusted=())
        assert (len(list(export)), export.purged) == (export.mission.version, purged)


def test_a_goals_fork_remembers_the_replies_up_to_its_version(start_server):
    async def reply(job):
        await job.record(Entry("note", {"text": f"reply {job.mission.iteration}"}))
        return Done(result=Result(summary=", ".join(entry.data["text"] for entry in await job.session())))

    server = start_server(executors={Lane("task", "model"): reply})
    parent = server.client.start({"goal": "Answer", "kind": "goal", "evaluator": "external"})
    server.client.complete(server.claim("evaluation", parent), {"verdict": "needs_revision"})
    server.claim("evaluation", parent)
    second_reply = list(server.client.search("TaskStarted"))[1]
    fork = server.client.fork(parent.id, at=int(second_reply.sequence))
    assert server.claim("evaluation", fork).context["reply"] == "reply 1, reply 2"


def test_a_workdir_is_copied_without_the_later_changes_and_links_stay_links(server, home, tmp_path):
    project = write(tmp_path / "project", {"bin/tool": "#!/bin/sh\n", ".git": "gitdir: elsewhere"})
    write(tmp_path, {"outside/secret": "no"})
    (project / "folder").symlink_to(tmp_path / "outside")
    (project / "dangling").symlink_to("nowhere")
    os.mkfifo(project / "pipe")
    parent = server.run(goal="Count", workdir=str(project), tasks=[{"key": "a", "run": "echo ran >> log"}])

    fork = server.wait(server.client.fork(parent.id, at=3, key="once"))
    copy = Path(fork.workdir)
    assert ((project / "log").read_text(), (copy / "log").read_text()) == ("ran\n", "ran\n")
    assert sorted(os.listdir(copy)) == ["bin", "dangling", "folder", "log"]
    assert (os.readlink(copy / "folder"), os.readlink(copy / "dangling")) == (str(tmp_path / "outside"), "nowhere")
    assert os.access(copy / "bin/tool", os.X_OK)

    assert server.client.fork(parent.id, at=3, key="once").id == fork.id
    assert refusal(server.client.fork, parent.id, agent="nobody").status == 422
    assert list((home / "work").iterdir()) == [copy]


def test_unchanged_still_compares_with_the_first_missions_start(server, tmp_path):
    write(tmp_path, {"tests/a": "a", "src/b": "b"})
    guard = {"text": "Untouched", "check": {"unchanged": "tests/**"}}
    tasks = [{"key": "cheat", "run": "echo b > tests/a"}]
    parent = server.run(goal="Fix", workdir=str(tmp_path), tasks=tasks, rubric=[guard], max_iterations=1)
    server.client.purge(parent.id)

    fork = server.wait(server.client.fork(parent.id, max_iterations=1))
    assert "changed: tests/a" in fork.verdict.criteria[0].output
    write(tmp_path, {"tests/a": "a"})
    assert server.wait(server.client.fork(parent.id, max_iterations=1)).status == "satisfied"
    refused = refusal(server.client.fork, parent.id, rubric=[{"text": "Too", "check": {"unchanged": "src/**"}}])
    assert (refused.status, "were not recorded" in str(refused)) == (422, True)


def test_a_fork_from_before_the_first_model_task_is_sandboxed_all_the_same(server):
    parent = server.client.start({**MISSION, "tasks": [{"key": "a"}]})
    server.client.add_task(parent.id, {"key": "model", "worker": "model", "wait_for": "never"})
    fork = server.client.fork(parent.id, at=parent.version)
    assert server.call(server.engine.repository.get(f"mission/default/{fork.id}")).state.is_sandboxed


def test_a_research_fork_goes_on_from_the_best_commit_on_a_branch_of_its_own(server, tmp_path):
    repo = repository(tmp_path / "repo", {"score": "1\n"})
    parent = server.run(
        goal="Raise the score",
        research={"repo": str(repo), "score": "cat score", "direction": "maximize"},
        tasks=[{"key": "up", "run": "echo $(($(cat score) + 1)) > score"}],
        rubric=[{"text": "High", "check": {"metric": "score", "op": ">=", "value": 3}}],
        max_iterations=1,
    )
    fork = server.wait(server.client.fork(parent.id))
    assert (parent.status, fork.status, fork.research.baseline.score) == ("max_iterations", "satisfied", 1)
    assert [git(repo, "show", f"{each.research.branch}:score") for each in (parent, fork)] == ["2", "3"]


@pytest.mark.parametrize(
    "power",
    [
        {"tasks": [{"key": "a", "run": "true", "wait_for": "never"}]},
        {"rubric": [{"text": "It passes", "check": {"run": "true"}}]},
        {"tasks": [{"key": "a", "env": ["HOME"]}]},
        {"sandbox": False},
    ],
)
def test_an_operator_cannot_fork_a_mission_that_has_a_host_power_nor_add_one(server, power):
    operator, parent = server.client_with("operator"), server.client.start({**MISSION, **power})
    assert refusal(operator.fork, parent.id).status == 403
    assert refusal(operator.fork, parent.id, at=1, rubric="Anything", sandbox=True).status == 403
    assert refusal(operator.fork, server.client.fork(parent.id).id).status == 403
    assert refusal(operator.fork, operator.start(MISSION).id, **power).status in (403, 422)


def test_a_command_that_was_added_later_bars_an_operators_fork_too(server):
    operator = server.client_with("operator", name="olga")
    parent = operator.start(MISSION)
    assert operator.fork(parent.id).owner == "olga"
    server.client.add_task(parent.id, {"key": "a", "run": "true", "wait_for": "never"})
    assert refusal(operator.fork, parent.id).status == 403


def test_a_fork_that_cannot_be_made_is_refused_and_leaves_nothing(server):
    parent = server.client.start({**MISSION, "tasks": [{"key": "a"}]})
    for changes in (
        {"at": 0},
        {"at": 99},
        {"at": "2001-01-01T00:00:00Z"},
        {"rubric": []},
        {"worker": "shell"},
        {"gaol": 1},
        {"notify": "nobody"},
    ):
        assert refusal(server.client.fork, parent.id, **changes).status == 422, changes
    assert refusal(server.client_with("auditor").fork, parent.id).status == 403
    assert refusal(server.connect(server.token, on_behalf_of="anonymous").fork, parent.id).status == 403
    assert refusal(server.client_with("admin", "acme").fork, parent.id).status == 404
    assert len(list(server.client.missions())) == 1
