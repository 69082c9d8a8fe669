"""The real command, as a subprocess. It inherits the test's data directory.

assert missionlog("ls", "--json").json == []
with Serve("--role", "api", env={"MISSIONLOG_DATABASE_URL": url}) as server:
    server.client.start(...)
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from missionlog.client import Client
from tests.support.hosts import path_with_this_python
from tests.support.servers import PATIENCE_S, eventually

# -P keeps the current directory off the module path, as the installed script does.
COMMAND = (sys.executable, "-P", "-m", "missionlog.cli")


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def environment(env=None):
    """The tests' own Python comes first on PATH, so that a mission's `python3` and `pytest` are found."""
    return {**os.environ, "PATH": path_with_this_python(), **(env or {})}


class Started:
    """Its output goes to files, so it can be read at any time and never fills a pipe. Leaving the block kills it."""

    def __init__(self, *arguments, env=None, cwd=None, input="", through=()):
        """`through` is a program with its arguments, which then executes the command."""
        self._scratch = TemporaryDirectory()
        self._in, self._out, self._err = (Path(self._scratch.name, name) for name in ("in", "out", "err"))
        self._in.write_text(input)
        self.env = environment(env)
        with self._in.open() as stdin, self._out.open("w") as stdout, self._err.open("w") as stderr:
            self.process = subprocess.Popen(
                [*through, *COMMAND, *map(str, arguments)],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=self.env,
                cwd=cwd,
            )

    @property
    def out(self):
        return self._out.read_text(errors="replace")

    @property
    def err(self):
        return self._err.read_text(errors="replace")

    def expect(self, pattern):
        """Wait until it has printed this, and give the match."""

        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, printed := self.out + self.err)
            assert match or not has_ended, f"it ended without printing {pattern!r}:\n{printed}"
            return match

        return eventually(found)

    def wait(self):
        return Finished(self.process.wait(PATIENCE_S), self.out, self.err)

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._scratch.cleanup()


def missionlog(*arguments, **options):
    """Run it to its end. The options are `env`, `cwd` and `input`."""
    with Started(*arguments, **options) as command:
        return command.wait()


class Serve(Started):
    """`missionlog serve` on a free port, ready when this returns. `client` is the host admin's."""

    def __init__(self, *arguments, port=0, **options):
        super().__init__("serve", "--port", port, *arguments, **options)
        try:
            self.url = self.expect(r"Serving .* at (http\S+)\n")[1]
        except BaseException:
            super().__exit__()
            raise
        self.token = self.env.get("MISSIONLOG_TOKEN") or Path(self.env["MISSIONLOG_HOME"], "token").read_text().strip()
        self.client = Client(self.url, self.token)

    def stop(self):
        """As an operator would, with SIGTERM."""
        self.process.terminate()
        return self.wait()

    def __exit__(self, *_):
        self.client.close()
        super().__exit__()
