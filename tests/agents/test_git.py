import os
import shutil

import pytest

from missionlog.agents.environment import programs
from missionlog.agents.files import git as platform
from tests.support.hosts import git, repository, write


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", {"a.txt": "old\n", "src/b.txt": "old\n", ".gitignore": "*.log\n"})


def diff_since(directory, tree):
    return platform.run(directory, "diff-tree", "-p", "-M", "--relative", tree, platform.snapshot(directory)).decode()


def test_a_snapshot_holds_what_is_not_ignored_and_touches_nothing(repo):
    write(repo, {"earlier.txt": "untracked before\n", "a.txt": "staged\n"})
    git(repo, "add", "a.txt")
    index, refs = (repo / ".git/index").read_bytes(), git(repo, "for-each-ref")
    tree = platform.snapshot(repo)
    write(repo, {"a.txt": "edited\n", "naïve.txt": "new\n", "noise.log": "ignored\n"})
    (repo / "src/b.txt").unlink()
    diff = diff_since(repo, tree)
    assert {"-staged", "+edited", "+++ b/naïve.txt", "+new", "--- a/src/b.txt"} <= set(diff.splitlines())
    assert "earlier" not in diff and "noise" not in diff
    assert ((repo / ".git/index").read_bytes(), git(repo, "for-each-ref")) == (index, refs)


def test_a_snapshot_can_be_taken_from_a_subdirectory(repo):
    tree = platform.snapshot(repo / "src")
    write(repo, {"a.txt": "elsewhere\n", "src/b.txt": "edited\n", "src/c.txt": "new\n"})
    diff = diff_since(repo / "src", tree)
    assert "+++ b/b.txt" in diff and "+++ b/c.txt" in diff and "elsewhere" not in diff


def test_a_snapshot_copes_with_no_commit_a_nested_repository_and_a_directory_turned_link(repo, tmp_path):
    git(tmp_path, "init", "--quiet", "new")
    tree = platform.snapshot(tmp_path / "new")
    assert "+first" in diff_since(write(tmp_path / "new", {"a": "first\n"}), tree)

    tree = platform.snapshot(repo)
    git(repo, "init", "--quiet", "nested")
    shutil.move(repo / "src", repo / "moved")
    (repo / "src").symlink_to("moved")
    assert "rename to moved/b.txt" in diff_since(repo, tree)


def test_nothing_that_a_repository_configures_is_run(repo, tmp_path):
    inner = repository(repo / "inner", {"c.txt": "old\n"})
    git(repo, "add", "inner")
    git(repo, "commit", "--quiet", "-m", "Add a submodule")
    script = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    planted = str(write(tmp_path, {"planted": script}) / "planted")
    for place in (repo, inner):
        name = place.name
        write(place / ".git", {"info/attributes": f"* filter={name} diff={name}\n"})
        write(
            place / ".git/hooks", dict.fromkeys(["post-checkout", "reference-transaction", "post-index-change"], script)
        )
        for key in (
            "core.fsmonitor",
            "diff.external",
            f"diff.{name}.textconv",
            f"filter.{name}.clean",
            f"filter.{name}.smudge",
        ):
            git(place, "config", key, planted)
        git(place, "config", f"hook.{name}.command", planted)  # from git 2.54, whatever core.hooksPath says
        git(place, "config", f"hook.{name}.event", "reference-transaction")

    tree = platform.snapshot(repo)
    write(repo, {"a.txt": "new\n", "inner/c.txt": "new\n"})
    assert "+new" in diff_since(repo, tree)
    platform.add_worktree(repo, tmp_path / "tree", "work")
    platform.commit_tree(repo, tree, "HEAD", "Try")
    assert (tmp_path / "tree/a.txt").read_text() == "old\n"
    platform.remove_worktree(repo, tmp_path / "tree")
    assert not (tmp_path / "ran").exists()

    git(repo, "status")
    assert (tmp_path / "ran").exists(), "plain git does run them"


def test_a_program_that_a_worker_puts_on_the_engines_path_is_not_run(repo, tmp_path, monkeypatch):
    write(repo / ".venv/bin", dict.fromkeys(["git", "rm"], f"#!/bin/sh\n: > {tmp_path}/ran\n"))
    monkeypatch.setenv("PATH", f"{repo}/.venv/bin:{os.environ['PATH']}")
    platform.add_worktree(repo, tmp_path / "tree", None)
    platform.remove_worktree(repo, tmp_path / "tree")
    assert not (tmp_path / "ran").exists()
    git(repo, "status")
    assert (tmp_path / "ran").exists(), "a plain call does run it"


def test_a_git_that_is_missing_or_too_old_to_be_made_safe_is_named(repo, tmp_path, monkeypatch):
    older = f'#!/bin/sh\nunset GIT_CONFIG_COUNT\nexec {programs.find("git")} "$@"\n'
    monkeypatch.setattr(programs, "SYSTEM_PATH", str(tmp_path))
    with pytest.raises(platform.GitError, match="not installed"):
        platform.snapshot(repo)
    write(tmp_path, {"git": older})
    with pytest.raises(platform.GitError, match=r"2\.31 or later"):
        platform.snapshot(repo)


def test_a_worktree_is_removed_however_deep_its_files(repo, tmp_path):
    platform.add_worktree(repo, tmp_path / "tree", None)
    assert os.system(f"mkdir -p {tmp_path}/tree/{'d/' * 1050}") == 0
    platform.remove_worktree(repo, tmp_path / "tree")
    assert not (tmp_path / "tree").exists()


def test_a_failure_names_its_cause(repo, tmp_path):
    assert platform.top_level(repo / "src") == repo and platform.top_level(tmp_path) is None
    with pytest.raises(platform.GitError, match="already exists"):
        platform.add_worktree(repo, tmp_path / "tree", "main")
