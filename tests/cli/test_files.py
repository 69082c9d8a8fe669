"""The commands for a mission's changes to files."""

import subprocess

import pytest

from tests.cli.test_terminal import Terminal
from tests.support.commands import COMMAND, Started, environment
from tests.support.file_work import work
from tests.support.servers import eventually
from tests.support.trees import FORTY_LINES, make_repository, read_tree, sh, write


@pytest.fixture
def server(with_agents):
    return with_agents()


@pytest.mark.parametrize("repositories", [[], ["."], [".", "inner"]])
def test_commands_that_ran_in_place_are_shown_and_undone_with_no_server(tmp_path, mission_file, here, repositories):
    file = mission_file(tasks=[{"key": "a", "run": "rm -r data inner/b; echo new >> a; chmod 700 a"}])
    write(tmp_path, {"a": "a\n", "inner/b": "b\n", "data/local.db": b"\0", ".gitignore": "data/\n"})
    for name in reversed(repositories):
        make_repository(tmp_path / name)
    first, ran = read_tree(tmp_path), here("run", file)
    mission, last = here("show", "--json").json["id"], read_tree(tmp_path)
    for shown in (ran.out, here("show").out):
        assert "Changed 3 files:\n  modified  a\n  deleted   data/local.db\n  deleted   inner/b\n" in shown
        assert f"missionlog diff {mission}\n" in shown and f"missionlog undo {mission}\n" in shown
        assert (f"missionlog commit {mission}" in shown) == bool(repositories)
    assert "\n+new\n" in ran.out and "GIT binary patch" in here("diff").out
    assert "Undid the changes to 3 files" in here("undo", mission).out
    assert read_tree(tmp_path) == first
    assert "The changes were undone" in here("show").out and "Changed" not in here("show").out
    [undone] = here("show", "--json").json["undone"]
    before = undone["version"] - 1
    assert (here("diff").out, f"--at {before}" in here("diff").err) == ("", True)
    assert "\n+new\n" in here("diff", "--at", before).out
    assert (here("undo", mission).code, read_tree(tmp_path)) == (2, first)
    assert (here("undo", mission, "--redo").code, read_tree(tmp_path)) == (0, last)
    assert "undone" not in here("show").out


@pytest.mark.parametrize("stop", ["pause", "cancel"])
def test_what_a_killed_run_did_in_place_is_undone(tmp_path, mission_file, here, stop):
    file = mission_file(tasks=[{"key": "a", "run": "rm precious; touch started; sleep 60"}])
    write(tmp_path, {"precious": "Only here"})
    first = read_tree(tmp_path)
    with Started("run", file, cwd=tmp_path):
        eventually((tmp_path / "started").exists)
    mission = here("show", "--json").json["id"]
    assert "pause or cancel it first" in here("undo", mission).err
    here(stop, mission)
    assert (here("undo", mission).err, read_tree(tmp_path)) == ("", first)


def test_blame_changes_and_cat_take_a_path_as_git_does(served, tmp_path, here, monkeypatch):
    write(tmp_path, {"src/a": "one\ntwo\n"})
    mission = work(served, tmp_path, fix="sed -i s/two/2/ src/a", lost="echo x > new", fails=["lost"])
    [change, _] = here("changes", "--json").json
    assert "unmerged  added     new" in here("changes").out
    assert f"missionlog diff {mission.id} --task lost" in here("show").out
    assert here("cat", mission.id, "new", "--task", "lost").out == "x\n"
    monkeypatch.chdir(tmp_path / "src")
    assert here("cat", mission.id, "./a").out == here("cat", mission.id, tmp_path / "src/a").out == "one\n2\n"
    assert "leads out of the directory" in here("cat", mission.id, "../../a").err
    blamed = here("blame", mission.id, "a").out
    assert f"  1  one\n{change['version']} task fix  2  2\n" in blamed
    assert f"task fix, shell call {change['call']}\n  Prompt: Do fix.\n  Said: Step 1 of fix.\n" in blamed


def test_a_pipe_gets_exact_bytes_and_a_terminal_no_control_characters(served, tmp_path):
    mission = work(served, tmp_path, one=r"printf '\033[8mhidden\033]0;title\007\351\r\n' > a")
    content = (tmp_path / "a").read_bytes()
    for arguments in (["diff"], ["cat", mission.id, "a"]):
        assert subprocess.check_output([*COMMAND, *arguments], env=environment()).endswith(content)
        terminal = Terminal(*arguments, env={}, cwd=tmp_path)
        try:
            terminal.expect(r"\\x1b\[8mhidden\\x1b\]0;title\\x07\\xe9")
            assert terminal.wait() == 0 and b"\x1b]" not in terminal._bytes
        finally:
            terminal.close()


def test_a_commit_is_in_the_name_of_the_person_at_the_terminal(served, tmp_path, here, monkeypatch):
    write(tmp_path, {"a": FORTY_LINES})
    make_repository(tmp_path)
    mission = work(served, tmp_path, one="echo x >> a")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Grace")
    assert "on the new branch tidy" in here("commit", mission.id, "--branch", "tidy").out
    assert sh(tmp_path, "git log -1 --format='%an <%ae>, %cn' tidy") == "Grace <ada@example.org>, Ada\n"
    sh(tmp_path, "git config user.name ''")
    assert "git cannot say who you are" in here("commit", mission.id).err
