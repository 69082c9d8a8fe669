"""What a sandboxed command can and cannot leave for git, which runs outside the sandbox."""

import os
from pathlib import Path

import pytest

from missionlog.agents.environment import programs
from missionlog.agents.files import git as platform_git
from tests.support.hosts import engine_running, git, repository
from tests.support.servers import eventually

PLANT = "git init -q && git config core.fsmonitor planted"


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
async def test_a_repository_that_a_command_makes_never_reaches_the_directory(run, project, tmp_path, command):
    await run(command, directory=tmp_path / "control", sandboxed=False)
    assert armed(tmp_path / "control")
    ran = await run(command)
    assert ran.exit_code == 0 and not armed(project)


async def test_a_deep_tree_neither_hides_a_repository_nor_stops_the_next_command(run, project, home):
    try:
        await run(f"{PLANT}; mkdir -p .git/{'d/' * 1050} {'d/' * 50}; cd {'d/' * 50}; {PLANT}")
        assert not armed(project) and (await run("rm -r d")).exit_code == 0
    finally:
        programs.remove_tree(home / "files")  # pytest could not


def test_a_repository_is_not_in_the_directory_while_its_command_runs_or_once_the_engine_is_killed(project, home):
    with engine_running(f"{PLANT}; touch began; sleep 600", project, home, sandboxed=True):
        [began] = eventually(lambda: list(home.glob("files/*/copies/*/tree/began")))
        assert armed(began.parent) and not armed(project)
    assert not armed(project)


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
    repository(project, {})
    await run("echo edited > main.py")
    await run(command)
    assert not list(project.rglob(".git?*"))
    assert "main.py" in platform_git.line(project, "status", "--short")


async def test_a_worktree_sees_its_history_and_a_forged_one_does_not(run, user, project):
    main = repository(user / "main", {"secret": "canary"})
    platform_git.add_worktree(main, user / "tree", "work")
    assert (await run("git show HEAD:secret", directory=user / "tree")).output == "canary"
    (project / ".git").write_text((user / "tree/.git").read_text())
    assert "canary" not in (await run("git show HEAD:secret")).output
    assert git(project, "show", "HEAD:secret") == "canary"
