"""What a sandboxed command can and cannot leave for git, which runs outside the sandbox."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

import pytest

from missionlog.agents.environment import disarm, programs, sandbox
from missionlog.agents.environment.host import Host, HostConfig
from missionlog.agents.environment.repositories import Watch, copy_disarmed
from missionlog.agents.files import git as platform_git
from missionlog.agents.tools.files import Files
from missionlog.domain.mission.spec import Sandbox
from tests.support.hosts import engine_running, git, repository
from tests.support.servers import eventually

PLANT = "git init -q && git config core.fsmonitor planted"
HOLD = "touch began; until test -e go; do sleep 0.02; done"


def armed(directory):
    """The places in which git would run what was planted."""
    folders = [Path(folder) for folder, *_ in os.walk(directory) if {"HEAD", ".git"} & set(os.listdir(folder))]
    return [folder for folder in folders if platform_git.setting_path(folder, "core.fsmonitor")]


@pytest.mark.parametrize("hooks", ["git config core.hooksPath .hooks", "rm -r .git/hooks; ln -s ../.hooks .git/hooks"])
async def test_git_can_be_read_but_its_hooks_and_settings_cannot_be_changed(run, project, hooks):
    repository(project, {".hooks/pre-commit": "#!/bin/sh\n"})
    repository(project / "vendor/library", {"a": ""})
    await run(hooks, sandboxed=False)
    targets = [".git/config", ".git/hooks/pre-commit", ".hooks/pre-commit", "vendor/library/.git/config"]
    ran = await run(f"for f in {' '.join(targets)}; do echo planted >> $f; done; mv .git old; git log --format=%s")
    assert ran.output.count("Read-only") == 4 and ran.output.endswith("Start\n")
    assert not any("planted" in (project / name).read_text() for name in targets if (project / name).exists())


@pytest.mark.parametrize(
    "command",
    [
        PLANT,
        f"mkdir inner; cd inner; {PLANT}",
        "git init -q --bare; git config core.fsmonitor planted",
        f"{PLANT}; mv .git data; ln -sfn refs/heads data/HEAD",
        f"{PLANT}; mv .git data; echo 'gitdir: data' > .git",
        f"git init -q; mkdir .git/inner; cd .git/inner; {PLANT}",
    ],
    ids=["here", "below", "bare", "HEAD is a link", ".git is a file", "inside another"],
)
async def test_a_repository_that_a_command_makes_is_disarmed(run, project, tmp_path, command):
    await run(command, directory=tmp_path / "control", sandboxed=False)
    assert armed(tmp_path / "control")
    ran = await run(command)
    assert ran.exit_code == 0 and "renamed to" in ran.output and not armed(project)


async def test_a_deep_tree_neither_hides_a_repository_nor_stops_the_next_command(run, project):
    try:
        await run(f"{PLANT}; mkdir -p {'d/' * 1050}")
        assert (await run("rm -r d")).exit_code == 0 and not armed(project)
    finally:
        programs.remove_tree(project / "d")  # pytest could not


@pytest.mark.parametrize("mode", ["111", "444", "555"])
def test_a_directory_that_is_closed_does_not_hide_a_repository(project, home, mode):
    watch = Watch(project, home)
    subprocess.run(f"mkdir inner; cd inner; {PLANT}; chmod {mode} .", shell=True, cwd=project, check=True)
    opened = Sandbox(read=(str(Path(watch.afterwards[3]).parent),), write=(str(home),))
    with_no_powers_of_root = sandbox.confine(project, opened, data=home / "absent")
    subprocess.run([*with_no_powers_of_root, *watch.afterwards], check=True, capture_output=True)
    assert not armed(project)
    watch.end()


@pytest.mark.parametrize("killed", ["the engine", "all at once"])
async def test_a_repository_is_disarmed_though_the_engine_is_killed_during_its_command(run, project, home, killed):
    repository(project / "mine", {"a": ""})
    with engine_running(f"{PLANT}; {HOLD}", project, home, sandboxed=True) as engine:
        eventually((project / "began").exists)
        assert armed(project)
        if killed == "all at once":
            engine.send_signal(signal.SIGSTOP)
            [reaper] = Path(f"/proc/{engine.pid}/task/{engine.pid}/children").read_text().split()
            os.kill(int(reaper), signal.SIGKILL)
    if killed == "all at once":
        assert armed(project)
        Host(HostConfig(home, "here"))
    eventually(lambda: not armed(project), 30)
    assert (project / "mine/.git/HEAD").exists()

    eventually(lambda: not list(home.glob("commands/*-*")))
    repository(project / "later", {"a": ""})
    assert (await run("git -C later log --format=%s")).output == "Start\n"


async def test_what_a_running_command_has_made_is_trusted_by_no_command_or_file_tool_beside_it(run, project, home):
    first = asyncio.create_task(run(f"{PLANT}; rm .git/HEAD; mkfifo .git/HEAD; {HOLD}"))  # git would wait on that
    try:
        await asyncio.to_thread(eventually, (project / "began").exists)
        await asyncio.to_thread(Files(project, home).write, "a.txt", "text")
        ran = await run("touch .git/not-mounted")
        assert ran.exit_code == 0 and "renamed to" in ran.output
    finally:
        (project / "go").touch()
        await first


def test_a_forks_copy_has_the_users_repositories_and_none_that_a_running_command_has_made(project, home):
    repository(project / "mine", {"a": ""})
    watch = Watch(project, home)
    subprocess.run(PLANT, shell=True, cwd=project, check=True)
    copy_disarmed(project, home / "work/fork", home)
    assert armed(project) and not armed(home / "work/fork")
    assert git(home / "work/fork/mine", "log", "--format=%s") == "Start"
    watch.end()


async def test_a_command_that_is_cancelled_at_any_step_leaves_no_record_behind(run, home):
    for delay in (0, 0.002, 0.01, 0.03, 0.1):
        running = asyncio.create_task(run("sleep 600"))
        await asyncio.sleep(delay)
        running.cancel()
        await asyncio.wait([running])
    del running
    await asyncio.to_thread(eventually, lambda: not list(home.glob("commands/*-*")), 30)


def test_a_link_that_appears_on_the_way_gets_no_other_repository_renamed(user, project, monkeypatch):
    other = repository(user / "other", {"a": ""})
    (project / "inner").symlink_to(other)
    monkeypatch.setattr(disarm, "marks", lambda *_: [f"{project}/inner/.git"])
    assert disarm.disarm({"directory": str(project), "skipped": "", "trusted": {}}) == []
    assert (other / ".git").exists()


@pytest.mark.parametrize(
    "command",
    [
        "mkfifo .gitignore",
        "mkdir sub; touch sub/a; mkfifo sub/.gitattributes",
        "mkfifo pipe; ln -s pipe .gitmodules",
        "truncate -s 17M .gitignore",
    ],
)
async def test_no_file_of_rules_is_left_that_git_would_not_finish_reading(run, project, monkeypatch, command):
    monkeypatch.setattr(platform_git, "TIMEOUT_S", 20)
    tree = platform_git.snapshot(repository(project, {}))
    assert "renamed to" in (await run(f"echo edited > main.py; {command}")).output
    assert "+edited" in platform_git.diff_since(project, tree)


async def test_a_worktree_sees_its_history_and_a_forged_one_does_not(run, user, project):
    main = repository(user / "main", {"secret": "canary"})
    platform_git.add_worktree(main, user / "tree", "work")
    assert (await run("git show HEAD:secret", directory=user / "tree")).output == "canary"
    (project / ".git").write_text((user / "tree/.git").read_text())
    assert "canary" not in (await run("git show HEAD:secret")).output
    assert git(project, "show", "HEAD:secret") == "canary"
