"""For tests of what touches the machine: small projects, git repositories, and commands run with no engine."""

import fcntl
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from missionlog.agents.environment.host import Host, HostConfig
from missionlog.domain.mission.spec import MissionSpec, TaskSpec


def path_with_this_python():
    return f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def job_in(directory, *, sandboxed, sandbox=None, env=()):
    """The little of a job that an environment reads."""
    mission = SimpleNamespace(id="m", is_sandboxed=sandboxed, spec=MissionSpec(goal="Run it", sandbox=sandbox))
    task = SimpleNamespace(spec=TaskSpec(key="task", env=env))
    return SimpleNamespace(
        directory=directory, mission=mission, lease=SimpleNamespace(task=1), task=task, is_draining=False
    )


async def run_command(home, job, command, **options):
    async with Host(HostConfig(home, "here")).environment(job) as environment:
        return await environment.run(command, **options)


@contextmanager
def engine_running(command, directory, home, *, sandboxed):
    """A process that runs the command as an engine would. It gets SIGKILL at the end."""
    program = f"""
import asyncio, pathlib
from tests.support.hosts import job_in, run_command
job = job_in(pathlib.Path({str(directory)!r}), sandboxed={sandboxed})
asyncio.run(run_command(pathlib.Path({str(home)!r}), job, {command!r}))
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parents[2]) as engine:
        try:
            yield engine
        finally:
            engine.kill()


def is_held(lock):
    """Whether a process that has locked the file still lives."""
    with lock.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def write(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)
        if content.startswith("#!"):
            (directory / name).chmod(0o755)
    return directory


def git(directory, *arguments):
    identity = ("-c", "user.name=Tester", "-c", "user.email=tester@localhost", "-c", "commit.gpgsign=false")
    done = subprocess.run(["git", "-C", directory, *identity, *arguments], capture_output=True, text=True, check=True)
    return done.stdout.strip()


def repository(directory, files):
    write(directory, files)
    git(directory, "init", "--quiet", "--initial-branch=main")
    git(directory, "add", ".")
    git(directory, "commit", "--quiet", "-m", "Start")
    return directory
