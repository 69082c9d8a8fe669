"""Installed outside the checkout, it runs a mission."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.parts import require

ROOT = Path(__file__).parent.parent
PINS = ("--constraint", ROOT / "constraints.txt")
GIT = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the files as they are now, so that no build leaves anything in the checkout."""
    require(None if shutil.which("git") else "git is missing: apt-get install git")
    copy = tmp_path / "source"
    left_out = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__", "tests", "docs")
    shutil.copytree(ROOT, copy, ignore=left_out)
    for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "Source")):
        run(*GIT, *step, cwd=copy)
    return copy


def oldest_dependencies(source):
    """They have wheels only for the Pythons of their time."""
    is_oldest_python = sys.version_info < (3, 12)
    return ("--resolution", "lowest-direct", "-r", source / "pyproject.toml") if is_oldest_python else PINS


def from_wheel(source):
    run(find_uv_bin(), "build", "--quiet", "--wheel", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    shipped = set(zipfile.ZipFile(wheel).namelist())
    assert {name.partition("/")[0].partition("-")[0] for name in shipped} == {"missionlog"}
    folders = {marker.parent.name for marker in source.glob("*/py.typed")}
    files = [file for folder in folders for file in (source / folder).rglob("*") if file.is_file()]
    assert {f"missionlog/{file.relative_to(source)}" for file in files} <= shipped
    return (*oldest_dependencies(source), wheel)


def from_git_url(source):
    return (*PINS, f"git+{source.as_uri()}")


@pytest.mark.parametrize("package", [from_wheel, from_git_url])
def test_it_runs_a_mission_with_only_its_own_dependencies(source, tmp_path, package):
    venv, work = tmp_path / "venv", tmp_path / "work"
    run(find_uv_bin(), "venv", "--quiet", "--python", sys.executable, venv)
    run(find_uv_bin(), "pip", "install", "--quiet", "--python", venv, *package(source), cwd=tmp_path)
    work.mkdir()
    (work / "kept.txt").touch()
    mission = {
        "goal": "Write a greeting",
        "rubric": [
            {"text": "It is there", "check": {"run": "grep hello greeting.txt"}},
            {"text": "The rest is kept", "check": {"unchanged": "kept.*"}},
        ],
        "tasks": [{"key": "write", "run": "echo hello > greeting.txt"}],
    }
    (work / "mission.json").write_text(json.dumps(mission))
    plain = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = run(venv / "bin/missionlog", "run", "mission.json", "--json", cwd=work, env=plain)
    assert json.loads(ended)["status"] == "satisfied"


@pytest.fixture
def make(tmp_path):
    """Runs the Makefile in an empty folder, with the tests' own uv."""
    require(None if shutil.which("make") else "make is missing: apt-get install make")
    env = os.environ | {"PATH": f"{Path(find_uv_bin()).parent}:{os.environ['PATH']}"}

    def make(python):
        command = ["make", "-f", ROOT / "Makefile", "SOURCES=", "INSTALL=@true", f"PYTHON={python}", ".venv/product"]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return make


def write_old_python(path):
    path.parent.mkdir(parents=True)
    pretence = "import sys; sys.version_info = (3, 9, 6); exec(sys.argv[1])"
    path.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo Python 3.9.6 || exec {sys.executable} -c "{pretence}" "$2"\n'
    )
    path.chmod(0o755)


def test_make_names_too_old_a_python_and_leaves_nothing_behind(make, tmp_path):
    write_old_python(tmp_path / "old/python3")
    for python, found in (("old/python3", "Python 3.9.6"), ("absent/python3", "missing")):
        tried = make(python)
        assert tried.returncode and f"needs Python 3.11 or later, and {python} is {found}" in tried.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


def test_make_replaces_an_unusable_venv_and_keeps_a_good_one(make, tmp_path):
    write_old_python(tmp_path / ".venv/bin/python")
    (tmp_path / ".venv/product").touch()
    assert make(sys.executable).returncode == 0
    assert run(tmp_path / ".venv/bin/python", "--version") == run(sys.executable, "--version")
    (tmp_path / ".venv/kept").touch()
    assert make("absent/python3").returncode == 0
    assert (tmp_path / ".venv/kept").exists() and (tmp_path / ".venv/product").exists()
