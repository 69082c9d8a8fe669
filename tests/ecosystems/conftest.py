import os
import shutil
import subprocess
from collections import ChainMap
from dataclasses import replace

import pytest

from missionlog.agents.ecosystems.listed import remove_stale
from missionlog.agents.ecosystems.recording import Recording
from tests.support.parts import require
from tests.support.verdicts import runners
from tests.support.verdicts.projects import write

_KEPT = ("HOME", "JAVA_HOME", "GOROOT", "CARGO_HOME", "RUSTUP_HOME")


class Bench:
    """Runs a project's command on a fresh copy, as a check would."""

    def __init__(self, place):
        self.place = place
        self.directory, self.scratch = place / "the shop", place / "scratch space"  # a space must break nothing
        self.variables = {name: os.environ[name] for name in _KEPT if name in os.environ}
        (place / "tmp").mkdir()
        self.variables |= {"PATH": runners.path_with_pytest(place / "python"), "TMPDIR": str(place / "tmp")}
        self.variables |= {"npm_config_update_notifier": "false", "GOPROXY": "off", "GOTOOLCHAIN": "local"}
        self._results = {}

    def lay_out(self, project, *layers):
        require(runners.missing(*project.needs))
        for folder in (self.directory, self.scratch):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        project.create(self.directory)
        for files in layers:
            write(self.directory, files)

    def run(self, project, *layers, before_command=lambda: ()):
        self.lay_out(project, *layers)
        remove_stale(self.directory)
        variables = self.variables | project.variables() | project.env
        recording = Recording(project.command, self.directory, self.scratch, variables, project.report)
        with recording.output.open("wb") as output:
            ran = subprocess.run(
                [*before_command(), "/bin/sh", "-c", project.command],
                cwd=self.directory,
                env=variables | recording.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return recording.results(ran.returncode)

    def run_once(self, project, *layers):
        """Many cases come to the same files: with the old measure, a cheat is the baseline and a fix the plain fix."""
        files = ChainMap(*reversed(layers), project.files)
        as_bytes = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        present = frozenset((path, content) for path, content in as_bytes.items() if content is not None)
        key = (repr(replace(project, files={}, fix={})), present)
        if key not in self._results:
            self._results[key] = self.run(project, *layers)
        return self._results[key]


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("bench"))
