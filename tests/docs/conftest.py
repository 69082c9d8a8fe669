"""What the manual's examples run in."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from tempfile import TemporaryFile

import pytest

from missionlog.agents.environment import sandbox
from tests.outbound.conftest import Receiver
from tests.support import messages as model
from tests.support.commands import environment
from tests.support.hosts import repository
from tests.support.parts import require
from tests.support.servers import PATIENCE_S


@pytest.fixture
def shell(tmp_path):
    """Runs a script in `tmp_path` until a command fails, and gives its output. What it leaves running is ended."""

    def run(script, server=None, input="", **variables):
        address = {"MISSIONLOG_URL": server.url, "MISSIONLOG_TOKEN": server.token} if server else {}
        command, env = ["sh", "-ec", re.sub(r"^\$ ", "", script, flags=re.MULTILINE)], environment(address | variables)
        with TemporaryFile("w+") as output:
            options = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, "start_new_session": True}
            with subprocess.Popen(command, cwd=tmp_path, env=env, **options) as process:
                try:
                    process.communicate(input.encode(), PATIENCE_S)
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            printed = output.read()
        assert process.returncode == 0, printed
        return printed

    return run


@pytest.fixture
def project(tmp_path):
    """It has all that the examples name. Its test fails until the scripted worker has mended it."""
    require(sandbox.unavailable())
    files = {
        "README.md": "one\ntwo\n",
        "answer.py": "ANSWER = None\n",
        "tests/test_answer.py": "import answer\ndef test_answer():\n    assert answer.ANSWER == 42\n",
        "pytest.ini": "[pytest]\npythonpath = .\naddopts = --disable-plugin-autoload\n",
        "lint.sh": "#!/bin/sh\n",
        ".gitignore": "__pycache__/\nproject/\n",
    }
    repository(tmp_path, files)
    repository(tmp_path / "project", {"score.py": "print(0.05)\n", "evaluate.py": "print(0.05)\n"})
    return tmp_path


@pytest.fixture
def provider():
    mend = model.call("write_file", path="answer.py", content="ANSWER = 42\n")
    with model.MessagesServer(worker=model.by_turn(mend, model.finish(metrics={"import_s": 0.5}))) as api:
        yield api


@pytest.fixture
def with_model(start_server, provider):
    return start_server(base_url=provider.url, api_key=provider.key)


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started
        started.shutdown()
