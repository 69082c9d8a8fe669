"""For tests of what touches the machine: small projects, git repositories, and commands run with no engine."""

import fcntl
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

from missionlog.agents.environment import programs
from missionlog.agents.environment.host import Host, HostConfig
from missionlog.agents.files.mission_files import MissionFiles
from missionlog.agents.tools.confined import View
from missionlog.agents.workplaces import views
from missionlog.agents.workplaces.base import Workplace
from missionlog.domain.mission.spec import MissionSpec, TaskSpec


def path_with_this_python():
    return f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def job_in(directory, *, sandboxed, sandbox=None, env=()):
    """The little of a job that an environment reads."""
    mission = SimpleNamespace(
        id="m",
        workspace="default",
        is_sandboxed=sandboxed,
        allowed_hosts=(),
        start=SimpleNamespace(confined=False),
        spec=MissionSpec(goal="Run it", sandbox=sandbox),
    )
    task = SimpleNamespace(spec=TaskSpec(key="task", env=env))
    return SimpleNamespace(
        directory=directory, mission=mission, lease=SimpleNamespace(task=1), task=task, is_draining=False
    )


class UnloggedCopy(Workplace):
    """A real private copy, which is merged when it is closed, with no log behind it."""

    def __init__(self, home, job):
        job.directory.mkdir(parents=True, exist_ok=True)
        self._job = job
        self._files = MissionFiles(home, "default", uuid4().hex, job.directory, programs.installed_in(job.directory))
        self._copy = self._files.open_copy("task")
        self._outside = views.furnish(self._copy, job, None, is_bound=True)
        super().__init__(views.view_of(self._copy, job, self._outside, is_bound=True))

    async def before_sandbox(self):
        self.view = views.view_of(self._copy, self._job, self._outside, is_bound=True)

    async def close(self):
        self._files.merge(self._copy.changes(), SimpleNamespace(record=lambda merge: None))
        self._copy.close()


@asynccontextmanager
async def environment_of(home, job):
    sandboxed = job.mission.is_sandboxed
    workplace = UnloggedCopy(home, job) if sandboxed else Workplace(View.of(job.directory))
    async with Host(HostConfig(home, "here")).environment_on(workplace, job, sandboxed) as environment:
        yield environment


async def run_command(home, job, command, **options):
    async with environment_of(home, job) as environment:
        return await environment.run(command, **options)


@contextmanager
def engine_running(command, directory, home, *, sandboxed, **options):
    """A process that runs the command as an engine would. It gets SIGKILL at the end."""
    program = f"""
import asyncio, pathlib
from tests.support.hosts import job_in, run_command
job = job_in(pathlib.Path({str(directory)!r}), sandboxed={sandboxed})
asyncio.run(run_command(pathlib.Path({str(home)!r}), job, {command!r}, **{options!r}))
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
