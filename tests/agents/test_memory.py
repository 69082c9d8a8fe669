"""What a worker can make without end is held in bounded memory. Each case runs in a process with a cap."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.hosts import repository

ROOM = 150 * 2**20
CAPPED = f"""
import asyncio, os, pathlib, resource, sys
import pytest
from missionlog.agents import shell
from missionlog.agents.checks import unchanged
from missionlog.agents.files import git
from missionlog.agents.tools.confined import FileError, View
from missionlog.agents.tools.confined import View
from missionlog.agents.tools.files import Files
from tests.support.hosts import job_in, run_command

here, home = map(pathlib.Path, sys.argv[1:3])
job = job_in(here, sandboxed=False)
used = int(pathlib.Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + {ROOM}, used + {ROOM}))
with pytest.raises(MemoryError):
    bytearray({2 * ROOM})
exec(sys.argv[3])
"""
OUTPUT = f"""
transcript = shell._Transcript(job)  # it is never flushed, as while the database is down
for source in ("yes", "tr '\\\\0' x < /dev/zero"):
    command = f"{{source}} | head -c {2 * ROOM}; echo ' end'"
    ran = asyncio.run(run_command(home, job, command, on_output=transcript.add, keep_stdout=True))
    assert ran.output.endswith("end\\n") and "characters omitted" in ran.output
"""
FILE_TOOLS = """
files = Files(View.of(here), home)
os.system(f"cd {here}; truncate -s 1T huge; mkfifo fifo; ln -s /dev/zero endless; yes ab | head -c 16000000 > lines")
for name in ("huge", "fifo", "endless"):
    for use in (files.read, files.content, lambda name: files.edit(name, "a", "b")):
        with pytest.raises(FileError):
            use(name)
assert files.read("lines", 5_000_000, 1).startswith("5000000\\tab\\n")
assert files.search("^a$") == "lines:5333334: a"
files.write("huge", "small")
"""
GIT = """
start = unchanged.take(here, ["tests"], home)
os.truncate(here / "tests/a.py", 2**40)
assert unchanged.differences(here, "tests", start, home) == ["changed: tests/a.py"]
for size in (2**40, 2**40 + 1):  # git takes the first for the size that it knows
    os.truncate(here / "tests/a.py", size)
    with pytest.raises(git.GitError, match="tests/a.py"):
        git.snapshot(here)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("case", [OUTPUT, FILE_TOOLS, GIT], ids=["output", "file tools", "checks and snapshots"])
def test_memory_is_bounded(tmp_path, home, case):
    repository(tmp_path, {"tests/a.py": ""})
    try:
        argv = [sys.executable, "-c", CAPPED, tmp_path, home, case]
        ran = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    finally:
        os.truncate(tmp_path / "tests/a.py", 0)
    assert ran.returncode == 0, ran.stderr
