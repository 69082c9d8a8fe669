import json
import os

import pytest

from missionlog.agents.checks import unchanged
from tests.support.hosts import git, repository, write


@pytest.fixture
def project(tmp_path):
    files = {".gitignore": "*.log\n*.pyc\nout/\n", "tests/test_it.py": "pass\n", "tests/old.log": ""}
    return repository(tmp_path / "project", files)


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("echo >> tests/test_it.py", ["changed: tests/test_it.py"]),
        ("echo fail > tests/test_it.py", ["changed: tests/test_it.py"]),
        ("rm tests/test_it.py", ["removed: tests/test_it.py"]),
        ("touch tests/test_it.py elsewhere.py", []),
        ("echo >> tests/old.log; touch tests/new.log; mkdir tests/out; touch tests/out/a", []),
        ("echo conftest.py >> .gitignore; touch tests/conftest.py", ["added: tests/conftest.py"]),
        ("echo '*' > tests/.gitignore", ["added: tests/.gitignore"]),
        ("touch tests/json.pyc", ["added: tests/json.pyc"]),
        ("mkdir tests/__pycache__; touch tests/__pycache__/a.py", ["added: tests/__pycache__/a.py"]),
        ("ln -s .. tests/up", ["added: tests/up"]),
        ("mv tests other; ln -s other tests", ["removed: tests/test_it.py"]),
        ("rm tests/test_it.py; mkfifo tests/test_it.py", ["changed: tests/test_it.py"]),
    ],
)
def test_what_counts_as_a_change(project, home, command, found):
    start = unchanged.take(project, ["tests/**"], home)
    assert os.system(f"cd {project} && {command}") == 0
    assert unchanged.differences(project, "tests/**", start, home) == found


def test_the_rules_of_an_outer_checkout_apply_and_a_tracked_file_is_guarded_despite_them(project, home):
    git(project, "add", "--force", "tests/old.log")
    start = unchanged.take(project / "tests", ["**"], home)
    write(project / "tests", {"old.log": "edited", "new.log": ""})
    assert unchanged.differences(project / "tests", "**", start, home) == ["changed: old.log"]


def test_a_directory_that_git_does_not_track_is_guarded_whole(project, tmp_path, home):
    for directory in (project / "out", tmp_path / "plain"):
        start = unchanged.take(write(directory, {"tests/a.py": ""}), ["./tests/"], home)
        write(directory, {"tests/new.log": ""})
        assert unchanged.differences(directory, "./tests/", start, home) == ["added: tests/new.log"]


def test_a_start_that_was_recorded_without_sizes_still_compares(project, home):
    start = unchanged.take(project, ["tests/**"], home)
    del start["sizes"]
    assert unchanged.differences(project, "tests/**", start, home) == []
    write(project, {"tests/test_it.py": "longer than before"})
    assert unchanged.differences(project, "tests/**", start, home) == ["changed: tests/test_it.py"]


def test_a_file_of_rules_that_links_outside_is_not_copied_into_the_record(project, tmp_path, home):
    (project / "tests/.gitignore").symlink_to(write(tmp_path, {"secret": "canary"}) / "secret")
    assert "canary" not in json.dumps(unchanged.take(project, ["tests/**"], home))
